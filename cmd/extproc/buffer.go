package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"seawall/buffer/backlog"
	"seawall/internal/config"
	"seawall/internal/services"
	"seawall/internal/services/kafkaconn"
)

func bufferCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "buffer", Short: "Steer the drains, and deal with the writes that failed or are in doubt", Args: cobra.NoArgs}
	cmd.RunE = func(*cobra.Command, []string) error { return cmd.Help() }
	cmd.AddCommand(
		queueCommand("status", "Show each topic's backlog, and what its drains are doing", nil),
		queueCommand("pause", "Have every drain send nothing more; writes are still accepted", pauseDrains),
		queueCommand("resume", "Have every drain send again", resumeDrains),
		queueCommand("set", "Change the rate of all the drains together", setDrainRate),
		listCommand(), showCommand(), replayCommand(), discardCommand(),
	)
	return cmd
}

// controlFlags adds an action's own flags to its command, and returns the function that builds
// the change from them.
type controlFlags func(*cobra.Command) func() (func(*backlog.Control), error)

func pauseDrains(*cobra.Command) func() (func(*backlog.Control), error) {
	return func() (func(*backlog.Control), error) {
		return func(c *backlog.Control) { c.Paused, c.Despite = true, 0 }, nil
	}
}

func resumeDrains(cmd *cobra.Command) func() (func(*backlog.Control), error) {
	despite := cmd.Flags().Int("despite", 0, "a `status` that the origin means, and that is to halt no drain until the next pause or resume")
	return func() (func(*backlog.Control), error) {
		if cmd.Flags().Changed("despite") && (*despite < 300 || *despite > 599) {
			return nil, fmt.Errorf("--despite: expected a status from 300 to 599, but found %d", *despite)
		}
		if slices.Contains([]int{http.StatusRequestTimeout, http.StatusTooEarly, http.StatusTooManyRequests, http.StatusServiceUnavailable}, *despite) {
			return nil, fmt.Errorf("--despite: %d says to try again later, so no write is given up for it", *despite)
		}
		return func(c *backlog.Control) { c.Paused, c.Despite = false, *despite }, nil
	}
}

func setDrainRate(cmd *cobra.Command) func() (func(*backlog.Control), error) {
	text := cmd.Flags().String("rate", "", `the rate of all the drains together, such as 50/s, or "file" to give each its file's rate again`)
	require(cmd, "rate")
	return func() (func(*backlog.Control), error) {
		if *text == "file" {
			return func(c *backlog.Control) { c.Rate = 0 }, nil
		}
		rate, err := config.ParseRate(*text)
		if err != nil {
			return nil, fmt.Errorf(`--rate: expected "file", or %w`, err)
		}
		return func(c *backlog.Control) { c.Rate = rate.PerSecond() }, nil
	}
}

// queueCommand returns a command that makes a change to one topic's drains, and shows their status.
// Without a change, it shows every topic unless one is named.
func queueCommand(name, short string, flags controlFlags) *cobra.Command {
	cmd := &cobra.Command{Use: name + " [TOPIC]", Short: short, Args: cobra.MaximumNArgs(1)}
	path, asJSON := configFlag(cmd), cmd.Flags().Bool("json", false, "print a line of JSON for each topic")
	changeFrom := func() (func(*backlog.Control), error) { return nil, nil }
	if flags != nil {
		changeFrom = flags(cmd)
	}
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		change, err := changeFrom()
		if err != nil {
			return err
		}
		file, err := config.LoadBuffers(*path)
		if err != nil {
			return err
		}
		topics := bufferTopics(file)
		if change != nil || len(args) > 0 || len(topics) == 0 {
			topic, err := chooseTopic(file, args)
			if err != nil {
				return err
			}
			topics = []string{topic}
		}
		client, err := backlog.NewClient(kafkaconn.Options(file.Kafka, slog.New(slog.DiscardHandler)))
		if err != nil {
			return err
		}
		defer client.Close()

		var failures []error
		for _, topic := range topics {
			queue := services.QueueOf(file, topic)
			if change != nil {
				if err := client.Steer(cmd.Context(), queue, change); err != nil {
					return fmt.Errorf("the change is not known to be in force: %w", err)
				}
			}
			reading := client.Read(cmd.Context(), queue)
			if change == nil && reading.Err != nil && !errors.Is(reading.Err, backlog.ErrOtherConsumer) {
				failures = append(failures, fmt.Errorf("the backlog of %s cannot be measured", topic))
			}
			if *asJSON {
				failures = append(failures, json.NewEncoder(cmd.OutOrStdout()).Encode(reading.Status()))
			} else {
				failures = append(failures, showQueue(cmd.OutOrStdout(), reading.Status(), file.Drains[topic]))
			}
		}
		return errors.Join(failures...)
	}
	return cmd
}

// bufferTopics returns the topics that a file buffers to or drains, in order.
func bufferTopics(file *config.File) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.AppendSeq(file.Topics(), maps.Keys(file.Drains)))))
}

// chooseTopic returns the topic that the first argument names, or else the file's only one.
func chooseTopic(file *config.File, args []string) (string, error) {
	switch topics := bufferTopics(file); {
	case len(topics) == 0:
		return "", errors.New("the file has no buffer and no drain")
	case len(args) > 0 && slices.Contains(topics, args[0]):
		return args[0], nil
	case len(args) > 0:
		return "", fmt.Errorf("there is no topic %q; the file has %s", args[0], strings.Join(topics, ", "))
	case len(topics) > 1:
		return "", fmt.Errorf("name one of the file's topics: %s", strings.Join(topics, ", "))
	default:
		return topics[0], nil
	}
}

// showQueue takes a nil drain for a topic that has no entry in drains.
func showQueue(out io.Writer, s backlog.Status, drain *config.Drain) error {
	w := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintf(w, "%s: %s\n", s.Topic, queueState(s))
	if s.Figures == nil {
		fmt.Fprintf(w, "  backlog\tunknown: %s\n", s.Problem)
	} else {
		fmt.Fprintf(w, "  backlog\t%d\n", s.Backlog)
		if s.OldestAgeSeconds == nil {
			fmt.Fprintln(w, "  oldest\tunknown, since the record cannot be read")
		} else if s.Backlog > 0 {
			fmt.Fprintf(w, "  oldest\t%s\n", time.Duration(*s.OldestAgeSeconds)*time.Second)
		}
		fmt.Fprintf(w, "  drains\t%d in the group %s\n", s.Drains, s.Group)
		if s.Lost > 0 {
			fmt.Fprintf(w, "  lost\tabout %d, which Kafka removed before they were delivered\n", s.Lost)
		}
	}
	switch {
	case s.Control == nil:
		fmt.Fprintf(w, "  steering\tunknown, since the group %s-control cannot be read\n", s.Group)
	case s.Rate > 0:
		fmt.Fprintf(w, "  rate\t%s/s for all drains together, set by an operator\n", strconv.FormatFloat(s.Rate, 'g', 6, 64))
	case drain != nil && drain.Rate.Count > 0:
		fmt.Fprintf(w, "  rate\t%s for each drain, from the file\n", drain.Rate)
	}
	if s.Control != nil && s.Despite > 0 {
		fmt.Fprintf(w, "  despite\t%d, which halts no drain\n", s.Despite)
	}
	return w.Flush()
}

func queueState(s backlog.Status) string {
	var states []string
	if s.Control != nil && s.Paused {
		states = append(states, "paused")
	}
	switch {
	case s.Figures == nil && len(states) == 0:
		return "unknown"
	case s.Figures == nil:
	case s.Drains == 0:
		states = append(states, "no drain is running")
	case s.Halted != "":
		states = append(states, "halted, since "+s.Halted)
	case len(states) == 0:
		return "running"
	}
	return strings.Join(states, "; ")
}
