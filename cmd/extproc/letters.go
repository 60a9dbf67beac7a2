package main

import (
	"errors"
	"fmt"
	"log/slog"
	"runtime/debug"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"seawall/buffer"
	"seawall/buffer/deadletter"
	"seawall/internal/config"
	"seawall/internal/services/kafkaconn"
	"seawall/internal/services/redisconn"
)

// A letterCall is one run of a command on dead letters.
type letterCall struct {
	file      *config.File
	topic     string
	box       *deadletter.Box
	selection deadletter.Selection
	asJSON    bool
}

func listCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "list", Short: "List the writes that failed or are in doubt, the oldest first"}
	return withLetters(cmd, []string{"redis", "keys_file"}, func(c letterCall) (deadletter.Result, error) {
		headed := false
		result, err := c.box.List(cmd.Context(), c.selection, func(e *deadletter.Entry) error {
			if e.Header, e.Body = nil, ""; c.asJSON {
				return printJSON(cmd.OutOrStdout(), e)
			}
			defer func() { headed = true }()
			return printRow(cmd.OutOrStdout(), e, !headed)
		})
		if err == nil && !c.asJSON {
			_, err = fmt.Fprintf(cmd.OutOrStdout(), "%d failed, %d in doubt\n", result.Failed, result.InDoubt)
		}
		return result, err
	})
}

func showCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "show", Short: "Show such writes in full, with the start of the origin's answer"}
	withBody := cmd.Flags().Bool("body", false, "also print the request's body as it is, with any password in it")
	return withLetters(cmd, []string{"redis", "keys_file"}, func(c letterCall) (deadletter.Result, error) {
		return c.box.List(cmd.Context(), c.selection, func(e *deadletter.Entry) error {
			if !*withBody {
				e.Body = ""
			}
			if c.asJSON {
				return printJSON(cmd.OutOrStdout(), e)
			}
			return printEntry(cmd.OutOrStdout(), e)
		})
	})
}

func replayCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "replay", Short: "Queue such writes again; one in doubt goes only by its receipt or by --status in_doubt"}
	return withChange(cmd, "replayed", func(c letterCall) (deadletter.Result, error) {
		if dead := c.file.DrainOf(c.topic).DeadLetter; c.file.Drains[dead] != nil {
			return deadletter.Result{}, fmt.Errorf("%s has a drain of its own, which would deliver these writes too; remove that from drains first", dead)
		}
		return c.box.Replay(cmd.Context(), c.selection)
	})
}

func discardCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "discard", Short: "Take such writes off the list for good, without delivering them"}
	return withChange(cmd, "discarded", func(c letterCall) (deadletter.Result, error) { return c.box.Discard(cmd.Context(), c.selection) })
}

// withChange is withLetters for a command that closes letters. It says how many, also after an error.
func withChange(cmd *cobra.Command, done string, run func(letterCall) (deadletter.Result, error)) *cobra.Command {
	all := cmd.Flags().Bool("all", false, "choose every write")
	return withLetters(cmd, []string{"redis"}, func(c letterCall) (deadletter.Result, error) {
		if c.selection.ChoosesAll() && !*all {
			return deadletter.Result{}, errors.New("choose the writes by --status, --since, --until or their receipts, or give --all")
		}
		result, err := run(c)
		if c.asJSON {
			return result, errors.Join(err, printJSON(cmd.OutOrStdout(), result))
		}
		text := fmt.Sprintf("%s %d failed, %d in doubt\n", done, result.Failed, result.InDoubt)
		if result.LeftInDoubt > 0 {
			text += fmt.Sprintf("left %d in doubt, which the origin may have processed; replay those by receipt, or with --status in_doubt\n", result.LeftInDoubt)
		}
		_, printErr := fmt.Fprint(cmd.OutOrStdout(), text)
		return result, errors.Join(err, printErr)
	})
}

// namesLetter also accepts the TOPIC/PARTITION/OFFSET that stands in for a missing receipt.
func namesLetter(text string) bool { return buffer.IsReceiptID(text) || strings.Contains(text, "/") }

// withLetters gives a command the arguments and flags that choose letters. sections are those that
// it needs of the file, beside kafka.
func withLetters(cmd *cobra.Command, sections []string, run func(letterCall) (deadletter.Result, error)) *cobra.Command {
	cmd.Use += " [TOPIC] [RECEIPT...]"
	var c letterCall
	path, flags := configFlag(cmd), cmd.Flags()
	flags.BoolVar(&c.asJSON, "json", false, "print lines of JSON")
	flags.StringSliceVar(&c.selection.Receipts, "receipt", nil, "choose the write with this `ID`")
	flags.Var(timeFlag{&c.selection.Since}, "since", "choose those given up from this time on, such as 2027-01-10T10:00:00+09:00, or 2h for two hours ago")
	flags.Var(timeFlag{&c.selection.Until}, "until", "choose those given up until this time")
	statuses := flags.StringSlice("status", nil, "choose by a code such as 404, a class such as 5xx, or the state failed or in_doubt")
	cmd.RunE = func(_ *cobra.Command, args []string) (err error) {
		// A script's empty variable must not widen the choice.
		if flags.Changed("status") && len(*statuses) == 0 || flags.Changed("receipt") && len(c.selection.Receipts) == 0 {
			return errors.New("--status and --receipt cannot be empty")
		}
		for _, status := range *statuses {
			if err := c.selection.AddStatus(status); err != nil {
				return fmt.Errorf("--status: expected %w, but found %q", err, status)
			}
		}
		if c.file, err = config.LoadBuffers(*path, sections...); err != nil {
			return err
		}
		if c.topic, err = chooseTopic(c.file, args); err != nil && len(args) > 0 && namesLetter(args[0]) {
			c.topic, err = chooseTopic(c.file, nil)
		} else if len(args) > 0 {
			args = args[1:]
		}
		if err != nil {
			return err
		}
		c.selection.Receipts = append(c.selection.Receipts, args...)
		return c.run(cmd, run)
	}
	return cmd
}

func (c letterCall) run(cmd *cobra.Command, run func(letterCall) (deadletter.Result, error)) (err error) {
	// This may share a container with a sidecar. The index of the letters has no pointers, so
	// collecting often costs little.
	defer debug.SetGCPercent(debug.SetGCPercent(25))
	quiet, dead := slog.New(slog.DiscardHandler), c.file.DrainOf(c.topic).DeadLetter
	opts := deadletter.Options{
		Kafka: kafkaconn.Options(c.file.Kafka, quiet), Topic: c.topic, DeadLetter: dead, DeadLetterGroup: c.file.DrainOf(dead).Group,
		Remember: c.file.Kafka.Remember, Keys: c.file.Keys,
	}
	if r := c.file.Redis; r != nil {
		redisconn.LogTo(quiet)
		r.Timeout = max(r.Timeout, 5*time.Second) // the file's is meant for a request, and for a Redis that is near
		opts.Redis, opts.RedisPrefix = redisconn.Dial(r), r.Prefix
		defer opts.Redis.Close()
	}
	if c.box, err = deadletter.Open(opts); err != nil {
		return err
	}
	defer c.box.Close()
	result, err := run(c)
	if err == nil && result.Unchecked {
		cmd.PrintErrln("warning: Redis does not answer, so some of these writes may have been queued again or delivered since")
	}
	if err == nil && len(result.Missing) > 0 {
		err = fmt.Errorf("no write that is chosen, and still failed or in doubt, has the receipt %s", strings.Join(result.Missing, " or "))
	}
	return err
}

// timeFlag is a flag that holds a time, or how long ago it was.
type timeFlag struct{ time *time.Time }

func (timeFlag) Type() string   { return "time" }
func (timeFlag) String() string { return "" }

func (f timeFlag) Set(text string) (err error) {
	if ago, err := time.ParseDuration(text); err == nil && ago >= 0 {
		*f.time = time.Now().Add(-ago)
		return nil
	}
	if *f.time, err = time.Parse(time.RFC3339, text); err != nil {
		return errors.New("expected a time such as 2027-01-10T10:00:00+09:00, or a duration such as 2h")
	}
	return nil
}
