package main

import (
	"bufio"
	"context"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/eventreplay/replay/config"
	"github.com/eventreplay/replay/control/display"
	"github.com/eventreplay/replay/control/preview"
	"github.com/eventreplay/replay/control/specflags"
	"github.com/eventreplay/replay/internal/text"
)

// specFlags are the flags that `create replay` and `run` share.
type specFlags struct {
	specflags.Flags
	yes bool
}

func (f *specFlags) register(cmd *cobra.Command) {
	f.Register(cmd.Flags())
	cmd.Flags().BoolVarP(&f.yes, "yes", "y", false, "skip the confirmation prompt")
}

// confirm prompts on a terminal before a run sends to topic, unless topic is "". Without
// a terminal it requires --yes or a spec file. It calls loadPreview only for a prompt.
func (f *specFlags) confirm(ctx context.Context, spec *config.Spec, topic string, loadPreview func() (*preview.Preview, error)) error {
	if f.yes || topic == "" {
		return nil
	}
	if !term.IsTerminal(int(os.Stdin.Fd())) {
		if f.File != "" {
			return nil
		}
		return config.Invalid("--yes", "is required to send to %s when there is no terminal to prompt on", topic)
	}
	p, err := loadPreview()
	if err != nil {
		return err
	}
	if p.Existing != nil && !p.Existing.CanContinue() { // nothing will be sent
		return nil
	}
	fmt.Fprintf(os.Stderr, "%sSend these events to %s? [y/N] ", formatFields(display.DescribePreview(spec, topic, p)), text.EscapeNonPrintable(topic))
	isConfirmed, err := readConfirmation(ctx)
	if err != nil || isConfirmed {
		return err
	}
	printStderr("Nothing was sent.")
	return exitFailed
}

func readConfirmation(ctx context.Context) (isConfirmed bool, err error) {
	answers := make(chan string, 1)
	go func() {
		answer, _ := bufio.NewReader(os.Stdin).ReadString('\n') // at the end of input, the answer is no
		answers <- strings.ToLower(strings.TrimSpace(answer))
	}()
	select {
	case <-ctx.Done():
		return false, ctx.Err()
	case answer := <-answers:
		return answer == "y" || answer == "yes", nil
	}
}
