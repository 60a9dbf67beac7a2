package loop

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// served matches the packages that a serving process runs, and notServed the exceptions among them.
var (
	served    = regexp.MustCompile(`^(buffer|cache|cmd/libseawall|envoy|filter|internal|limiter|room|scaling)/`)
	notServed = regexp.MustCompile(`^(buffer/(drain|deadletter)/|internal/(test/|app/(demo/|doctor/|proc/|drain)))`)
)

// starters are the calls that run their last argument on another goroutine.
var starters = []string{"Go", "TryGo", "AfterFunc", "ForEachMaster", "ForEachShard", "ForEachSlave", "SetFinalizer"}

func TestEveryGoroutineOfAServingProcessRecovers(t *testing.T) {
	root, err := filepath.Abs("../..")
	if err != nil {
		t.Fatal(err)
	}
	// Files that build only with cgo or a tag count too.
	const files = `{{$d := .Dir}}{{range .GoFiles}}{{$d}}/{{.}}|{{end}}{{range .CgoFiles}}{{$d}}/{{.}}|{{end}}{{range .IgnoredGoFiles}}{{$d}}/{{.}}|{{end}}`
	out, err := exec.CommandContext(t.Context(), "go", "list", "-e", "-find", "-f", files, "seawall/...").Output()
	if err != nil {
		t.Fatal(err)
	}
	positions, found := token.NewFileSet(), 0
	for line := range strings.Lines(string(out)) {
		var pkg []*ast.File
		for path := range strings.SplitSeq(line, "|") {
			if name := strings.TrimPrefix(path, root+"/"); served.MatchString(name) && !notServed.MatchString(name) && !strings.HasSuffix(name, "_test.go") {
				file, err := parser.ParseFile(positions, path, nil, 0)
				if err != nil {
					t.Fatal(err)
				}
				pkg = append(pkg, file)
			}
		}
		all, bare := goroutines(pkg)
		found += all
		for _, at := range bare {
			t.Errorf("%s: a panic in this goroutine would end the process; see the comment of package loop", positions.Position(at))
		}
	}
	if found < 30 {
		t.Errorf("only %d goroutines were found", found)
	}
}

func TestWhichGoroutinesCountAsRecovering(t *testing.T) {
	for statement, want := range map[string]bool{
		"go work()":               false,
		"go func() { work() }()":  false,
		"wg.Go(s.work)":           false,
		"time.AfterFunc(d, work)": false,
		"wg.Go(func() { work(); loop.Run(c, l, w) })":    false,
		"go func() { work(); defer loop.Catch(l, e) }()": false,
		"go func() { defer work() }()":                   false,
		"go loop.Run(c, l, work)":                        true,
		"go loop.Guard(l, work)()":                       true,
		"wg.Go(func() { loop.Run(c, l, work) })":         true,
		"context.AfterFunc(c, cancel)":                   true,
		"g := func() { work() }; go g()":                 false,
		"g := func() { defer s.rescue() }; go g()":       true,
		"go s.careful()":                                 true,
		"go func() { defer s.rescue(); work() }()":       true,
	} {
		source := "package p\nfunc work() {}\nfunc (S) rescue() { recover() }\n" +
			"func (S) careful() { defer wg.Done(); defer func() { recover() }() }\nfunc f() { " + statement + " }"
		file, err := parser.ParseFile(token.NewFileSet(), "", source, 0)
		if err != nil {
			t.Fatal(err)
		}
		if all, bare := goroutines([]*ast.File{file}); all != 1 || (len(bare) == 0) != want {
			t.Errorf("%s: %d of %d goroutines do not recover", statement, len(bare), all)
		}
	}
}

// goroutines counts the places where a package starts one, and returns those that do not recover.
func goroutines(pkg []*ast.File) (all int, bare []token.Pos) {
	declared := functions{}
	for _, file := range pkg {
		for node := range ast.Preorder(file) {
			switch n := node.(type) {
			case *ast.FuncDecl:
				if n.Body != nil {
					declared[n.Name.Name] = append(declared[n.Name.Name], n.Body)
				}
			case *ast.AssignStmt:
				if literal, ok := n.Rhs[0].(*ast.FuncLit); ok {
					name := types.ExprString(n.Lhs[0])
					declared[name] = append(declared[name], literal.Body)
				}
			}
		}
	}
	for _, file := range pkg {
		for node := range ast.Preorder(file) {
			var started ast.Expr
			switch n := node.(type) {
			case *ast.GoStmt:
				started = n.Call.Fun
			case *ast.CallExpr:
				if method, ok := n.Fun.(*ast.SelectorExpr); ok && slices.Contains(starters, method.Sel.Name) && len(n.Args) > 0 {
					started = n.Args[len(n.Args)-1]
				}
			}
			if started == nil {
				continue
			}
			if all++; !declared.recovers(started) {
				bare = append(bare, node.Pos())
			}
		}
	}
	return all, bare
}

// functions holds the bodies of a package's functions, methods and closures, by name.
type functions map[string][]*ast.BlockStmt

// each reports whether a test holds for the body of a function, or for all that have its name.
func (fs functions) each(f ast.Expr, test func(*ast.BlockStmt) bool) bool {
	name := types.ExprString(f)
	bodies := fs[name[strings.LastIndex(name, ".")+1:]]
	if literal, ok := f.(*ast.FuncLit); ok {
		bodies = []*ast.BlockStmt{literal.Body}
	}
	return len(bodies) > 0 && !slices.ContainsFunc(bodies, func(b *ast.BlockStmt) bool { return !test(b) })
}

func (fs functions) recovers(f ast.Expr) bool {
	if call, ok := f.(*ast.CallExpr); ok {
		return types.ExprString(call.Fun) == "loop.Guard"
	}
	name := types.ExprString(f)
	return name == "loop.Run" || name == "cancel" || fs.each(f, fs.bodyRecovers) // To cancel a context runs no code of ours.
}

// bodyRecovers reports whether a body only calls loop.Run, or defers a recover before it does any work.
func (fs functions) bodyRecovers(body *ast.BlockStmt) bool {
	for _, statement := range body.List {
		switch s := statement.(type) {
		case *ast.DeferStmt:
			if types.ExprString(s.Call.Fun) == "loop.Catch" || fs.each(s.Call.Fun, callsRecover) {
				return true
			}
		case *ast.DeclStmt:
		case *ast.ExprStmt:
			call, ok := s.X.(*ast.CallExpr)
			return ok && len(body.List) == 1 && types.ExprString(call.Fun) == "loop.Run"
		default:
			return false
		}
	}
	return false
}

func callsRecover(body *ast.BlockStmt) bool {
	for node := range ast.Preorder(body) {
		if call, ok := node.(*ast.CallExpr); ok && types.ExprString(call.Fun) == "recover" {
			return true
		}
	}
	return false
}
