package deploy

import (
	"path/filepath"
	"strings"
	"testing"

	"seawall/internal/test/rig"
)

// serve runs a program as the sidecar of a file, on ports of its own.
func serve(t *testing.T, program, text string) (file, grpc string) {
	dir, address := t.TempDir(), rig.FreeAddress(t)
	file = filepath.Join(dir, "seawall.yaml")
	text = strings.NewReplacer("20/s", "40/d", "ttl: 2s", "ttl: 1h").Replace(text)
	rig.WriteFile(t, file, sprint("listen: {grpc:", address, ", admin:", rig.FreeAddress(t), "}")+"\n"+text)
	_, err := rig.Output(command(dir, program, "keygen", "--output", "keys.json"))
	rig.Must(t, err)
	rig.RunCommand(t, command(dir, program, "serve", "--config", file), address)
	return file, address.Address
}

func TestEnvoyExamples(t *testing.T) {
	t.Parallel()
	const dir = envoyExamples
	text := read(t, dir+"seawall.yaml")
	existing, want := parse(t, read(t, dir+"existing.yaml")), parse(t, piecesFor(t, text))
	manager := managerOf(existing)
	pasted := object{
		"cluster": existing.at("static_resources", "clusters", 1), "http_filter": manager.at("http_filters", 1),
		"route_config": object{"response_headers_to_add": manager.at("route_config", "response_headers_to_add")},
		"mappers":      manager.children("local_reply_config", "mappers")[1:],
	}
	settings := object{}
	for key := range want.child("http_connection_manager") {
		settings[key] = manager[key]
	}
	if pasted["http_connection_manager"] = settings; pasted.String() != want.String() {
		t.Errorf("existing.yaml has\n%s", pasted)
	}

	file, grpc := serve(t, rig.Tool(t, "extproc"), text)
	shop := startShop(t)
	s := startExisting(t, shop, grpc)
	s.isHealthy(file, "--streams", "20")
	s.doesFourJobs(shop)
	s.header = nil
	s.want(401, "GET", "/catalog/slow")
}

// startExisting runs the example of an existing Envoy, and returns it as someone who has logged in finds it.
func startExisting(t *testing.T, shop *rig.Origin, sidecar string) site {
	listen := rig.FreeAddress(t)
	ports := strings.NewReplacer("port_value: 10000", "port_value: "+portOf(listen.Address), "8080", portOf(shop.Address().Address), "9002", portOf(sidecar))
	return startEnvoy(t, ports.Replace(read(t, envoyExamples+"existing.yaml")), listen, "Authorization: Basic c3RhZ2luZzpzdGFnaW5n")
}
