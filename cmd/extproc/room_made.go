package main

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"seawall/internal/app/admin"
	"seawall/internal/services"
)

func createCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "create ROOM", Short: "Make a room from a template, or give such a room other values", Args: cobra.ExactArgs(1)}
	template := cmd.Flags().String("template", "", "a name from room_templates")
	valuesFrom := valueFlags(cmd)
	require(cmd, "template")
	return withAdmin(cmd, printOutcome, func(args []string) (adminRequest, error) {
		v := valuesFrom()
		body := admin.NewRoom{Template: *template, Capacity: v.Capacity, Rate: v.Rate, OpensAt: v.OpensAt, ClosesAt: v.ClosesAt}
		return adminRequest{method: http.MethodPut, path: roomPath(args[0]), body: body}, nil
	})
}

func deleteCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "delete ROOM", Short: "Remove a room that was made from a template", Args: cobra.ExactArgs(1)}
	yes := cmd.Flags().Bool("yes", false, "do not ask first, even if the room has visitors")
	show := func(w io.Writer, d admin.DeletedRoom) error {
		_, err := fmt.Fprintf(w, "%s is deleted; its history and its report are kept for 30 days\n", d.Room)
		return err
	}
	return withAdmin(cmd, show, func(args []string) (adminRequest, error) {
		forced := adminRequest{method: http.MethodDelete, path: roomPath(args[0]) + "?force=true"}
		if *yes {
			return forced, nil
		}
		return adminRequest{method: http.MethodDelete, path: roomPath(args[0]), insist: func(p admin.Problem) (adminRequest, error) {
			return forced, confirm(cmd, args[0], fmt.Sprintf("%s has %d visitors, who would no longer wait.", args[0], p.Visitors), "deleted")
		}}, nil
	})
}

// confirm has the operator type a room's name. done completes "nothing was ...".
func confirm(cmd *cobra.Command, name, warning, done string) error {
	fmt.Fprintf(cmd.ErrOrStderr(), "%s Type the room's name to go on: ", warning)
	if typed, _ := bufio.NewReader(cmd.InOrStdin()).ReadString('\n'); strings.TrimSpace(typed) != name {
		return errors.New("\nnothing was " + done + "; --yes skips the question")
	}
	return nil
}

func roomListCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "list", Short: "Show every room that has a line", Args: cobra.NoArgs}
	return withAdmin(cmd, printRooms, func([]string) (adminRequest, error) {
		return adminRequest{method: http.MethodGet, path: "/rooms"}, nil
	})
}

func printRooms(w io.Writer, rooms []services.RoomStatus) error {
	t := newTable(w)
	fmt.Fprintln(t, "ROOM\tMODE\tWAITING\tINSIDE\tCAPACITY\tTEMPLATE\tNOTE")
	for _, r := range rooms {
		capacity, note := "-", ""
		if r.OwnCapacity > 0 {
			capacity = fmt.Sprint(r.OwnCapacity)
		}
		switch {
		case r.Unknown:
			fmt.Fprintf(t, "%s\t?\t?\t?\t?\t%s\tthis replica has not reached Redis\n", r.Room, r.Template)
			continue
		case !r.Reachable:
			note = fmt.Sprintf("these figures are %.0f s old", r.AgeSeconds)
		case r.Unrouted:
			note = unroutedNote
		case r.OpensAt.After(time.Now()):
			note = "opens at " + r.OpensAt.Format(time.RFC3339)
		}
		fmt.Fprintf(t, "%s\t%s\t%d\t%d\t%s\t%s\t%s\n", r.Room, r.Mode, r.Waiting, r.Inside, capacity, r.Template, note)
	}
	return t.Flush()
}

const unroutedNote = "no route leads to a room of this name, so it guards nothing"
