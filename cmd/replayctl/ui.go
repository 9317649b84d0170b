package main

import (
	"context"
	"net"
	"os"
	"os/exec"
	"runtime"

	"github.com/spf13/cobra"

	"github.com/eventreplay/replay/config"
	"github.com/eventreplay/replay/control"
	"github.com/eventreplay/replay/internal/console"
)

// consoleFlags are the flags that `ui` and `demo --ui` share.
type consoleFlags struct {
	listenAddress string
	omitsBrowser  bool
	options       console.Options
}

func (f *consoleFlags) register(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.listenAddress, "listen", "127.0.0.1:0", "the console's `ADDRESS`; port 0 is any free port")
	cmd.Flags().BoolVar(&f.omitsBrowser, "no-browser", false, "print the console's URL, and open no browser")
}

func (a *app) newUICommand() *cobra.Command {
	var flags consoleFlags
	cmd := &cobra.Command{
		Use: "ui", Short: "Serve the web console, with your own credentials", Args: cobra.NoArgs,
		Example: "  replayctl ui\n  replayctl ui --read-only --listen :8080 --allow-host replay.example.com",
		RunE: func(cmd *cobra.Command, _ []string) error {
			deps, err := a.loadDependencies()
			if err != nil {
				return err
			}
			defer deps.Close()
			flags.options.SettingsFile = a.settingsFile
			return a.serveConsole(cmd.Context(), deps, &flags, findBrowser(), "/")
		},
	}
	flags.register(cmd)
	cmd.Flags().BoolVar(&flags.options.IsReadOnly, "read-only", false, "serve a team behind your own proxy: no token, no actions and no event data")
	cmd.Flags().StringArrayVar(&flags.options.AllowedHosts, "allow-host", nil, "accept requests for this host `NAME`, besides localhost and IP addresses (repeatable)")
	return cmd
}

// serveConsole prints the URL of firstPage, and serves until ctx ends.
func (a *app) serveConsole(ctx context.Context, deps *control.Dependencies, flags *consoleFlags, b browser, firstPage string) error {
	listener, err := net.Listen("tcp", flags.listenAddress)
	if err != nil {
		return config.Invalid("--listen", "%v", err)
	}
	defer listener.Close()
	isLoopback := listener.Addr().(*net.TCPAddr).IP.IsLoopback()
	if !isLoopback && !flags.options.IsReadOnly {
		printStderr("warning: %s is not a loopback address, and the console has no TLS. Anyone who sees its token can act as you.", flags.listenAddress)
	}
	server := console.New(deps, listener, flags.options)
	url := server.FormatURL(firstPage)
	if err := a.print(map[string]string{"url": url}, url+"\n"); err != nil {
		return err
	}
	printStderr("The console is serving. Press Ctrl-C to stop it.")
	if !flags.omitsBrowser && !flags.options.IsReadOnly {
		if err := b.openURL(server.FormatLaunchURL(firstPage)); err != nil {
			printStderr("Cannot open a browser (%v). Open the URL yourself.", err)
		}
	}
	return server.Run(ctx)
}

// browser is the program that opens a URL, with the environment in which it was found. The demo replaces its own environment.
type browser struct {
	path        string
	args        []string
	environment []string
	// lookupErr is set if there is no such program.
	lookupErr error
}

// findBrowser prefers the program in $BROWSER.
func findBrowser() browser {
	words := []string{"xdg-open"}
	switch {
	case os.Getenv("BROWSER") != "":
		words = []string{os.Getenv("BROWSER")}
	case runtime.GOOS == "darwin":
		words = []string{"open"}
	case runtime.GOOS == "windows":
		words = []string{"rundll32", "url.dll,FileProtocolHandler"}
	}
	path, err := exec.LookPath(words[0])
	return browser{path: path, args: words[1:], environment: os.Environ(), lookupErr: err}
}

// openURL does not wait for the program, which may be the browser itself.
func (b browser) openURL(url string) error {
	if b.lookupErr != nil {
		return b.lookupErr
	}
	cmd := exec.Command(b.path, append(b.args, url)...)
	cmd.Env = b.environment
	if err := cmd.Start(); err != nil {
		return err
	}
	go func() { _ = cmd.Wait() }() // the URL is printed too
	return nil
}
