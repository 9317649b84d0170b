//go:build !integration

package reference

import (
	"slices"
	"strings"
	"testing"

	"github.com/eventreplay/replay/test/harness"
)

// walkHelp returns a command, its subcommands and their flags, from the --help output. It formats each flag
// as "command -f, --flag VALUE", with a * after one that may be repeated.
func walkHelp(d *harness.Deployment, words ...string) (commands, flags []string) {
	name := strings.Join(words, " ")
	help := d.Start(words[0], append(slices.Clone(words[1:]), "--help")...).ExpectExitCode(0).Stdout()
	findSection := func(heading string) string {
		_, text, _ := strings.Cut(help, "\n"+heading+":\n")
		text, _, _ = strings.Cut(text, "\n\n")
		return text
	}
	for line := range strings.Lines(findSection("Flags")) {
		flag, description, _ := strings.Cut(strings.TrimSpace(line), "  ")
		flag = strings.TrimSuffix(flag, "[=true|false]")
		if strings.HasSuffix(description, "(repeatable)") {
			flag += "*"
		}
		if flag != "-h, --help" {
			flags = append(flags, name+" "+flag)
		}
	}
	commands = []string{name}
	for _, child := range findCaptures(`(?m)^  (\S+)`, findSection("Available Commands")) {
		switch child {
		case "help":
		case "completion": // the shells and their flags are the library's
			commands = append(commands, name+" "+child)
		default:
			moreCommands, moreFlags := walkHelp(d, append(slices.Clone(words), child)...)
			commands = append(commands, moreCommands...)
			flags = append(flags, moreFlags...)
		}
	}
	return commands, flags
}

// parseCommandName returns the words of a usage line up to its first argument, with the program's name.
func parseCommandName(usage string) string {
	words := findCaptures(`^([a-z][a-z -]*?)(?: [^a-z].*)?$`, usage)[0]
	if strings.HasPrefix(words, "replayd") || words == "replayctl" {
		return words
	}
	return "replayctl " + words
}

func TestCommandsPage_MatchesHelpOutput(t *testing.T) {
	const page = "docs/commands.md"
	d := harness.New(t)
	commands, flags := walkHelp(d, "replayctl")
	serviceCommands, serviceFlags := walkHelp(d, "replayd")

	var documented []string
	for _, row := range readTableRows(t, page, "Command") {
		for _, usage := range findCodeSpans(row[0]) {
			words := strings.Fields(parseCommandName(usage))
			for i := range words { // `create secret` also stands for `create`
				documented = append(documented, strings.Join(words[:i+1], " "))
			}
		}
	}
	expectSameNames(t, page, documented, append(commands, serviceCommands...))

	documented = nil
	for _, row := range readTableRows(t, page, "Flag") {
		for _, flag := range findCaptures(`((?:-\w, )?--[\w-]+(?: [A-Z=]+)?\*?)`, strings.ReplaceAll(row[0], "`", "")) {
			for _, usage := range findCodeSpans(row[1]) {
				documented = append(documented, parseCommandName(usage)+" "+flag)
			}
		}
	}
	expectSameNames(t, page, documented, append(flags, serviceFlags...))
}
