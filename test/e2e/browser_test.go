//go:build integration

package e2e

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/chromedp"

	"github.com/eventreplay/replay/internal/retry"
	"github.com/eventreplay/replay/test/harness"
)

const (
	browserTimeout = 5 * time.Minute
	pageTimeout    = time.Minute
	wideViewport   = 1280
	narrowViewport = 390
	viewportHeight = 800
)

// problemRecorder runs before each page's script. The session storage outlasts a navigation.
const problemRecorder = `{
	const record = (problem) => { sessionStorage.problems = (sessionStorage.problems ?? "") + problem + "\n"; };
	addEventListener("error", (event) => record(event.message));
	addEventListener("unhandledrejection", (event) => record(event.reason));
	addEventListener("securitypolicyviolation", (event) => record("refused by " + event.violatedDirective));
}`

// browser is one tab of a headless Chromium.
type browser struct {
	t   *testing.T
	ctx context.Context
}

// startBrowser starts the chromium on PATH, which is stopped when the test ends.
func startBrowser(t *testing.T) *browser {
	t.Helper()
	path, err := exec.LookPath("chromium")
	harness.RequireNoError(t, err)
	options := slices.Concat(chromedp.DefaultExecAllocatorOptions[:], []chromedp.ExecAllocatorOption{
		chromedp.ExecPath(path),
		chromedp.DisableGPU,
		chromedp.Flag("disable-quic", true),
		chromedp.Flag("disable-background-networking", true),
		chromedp.Flag("disable-component-update", true),
		chromedp.Flag("disable-sync", true),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0),
		chromedp.StartTimeout(pageTimeout),
	})
	ctx, cancel := context.WithTimeout(context.Background(), browserTimeout)
	t.Cleanup(cancel)
	ctx, stopBrowser := chromedp.NewExecAllocator(ctx, options...)
	t.Cleanup(stopBrowser)
	ctx, closeTab := chromedp.NewContext(ctx)
	t.Cleanup(closeTab)
	harness.RequireNoError(t, chromedp.Do(ctx, chromedp.EmulateViewport(wideViewport, viewportHeight)))
	_, err = chromedp.Call(ctx, page.AddScriptToEvaluateOnNewDocument, page.AddScriptToEvaluateOnNewDocumentParams{Source: problemRecorder})
	harness.RequireNoError(t, err)
	return &browser{t: t, ctx: ctx}
}

func (b *browser) perform(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, pageTimeout)
	defer cancel()
	if err := chromedp.Do(ctx, steps...); err != nil {
		b.t.Fatalf("%v, on the page:\n%s", err, b.readText("body"))
	}
}

func (b *browser) openURL(url string) {
	b.t.Helper()
	b.perform(chromedp.Navigate(url))
}

func (b *browser) clickElement(selector string) {
	b.t.Helper()
	b.perform(chromedp.Click(chromedp.CSS(selector)))
}

// loadPage performs steps, and waits for the page that they lead to.
func (b *browser) loadPage(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	b.evaluate("document.isPrevious = true; ''")
	b.perform(steps...)
	b.waitForValue("the next page", `String(!document.isPrevious && document.readyState === "complete")`, "true")
}

// followElement clicks a link or a submit button.
func (b *browser) followElement(selector string) {
	b.t.Helper()
	b.loadPage(chromedp.Click(chromedp.CSS(selector)))
}

// typeText replaces the value of an input.
func (b *browser) typeText(selector, text string) {
	b.t.Helper()
	b.evaluate(fmt.Sprintf("document.querySelector(%q).value = ''", selector))
	b.perform(chromedp.SendKeys(chromedp.CSS(selector), text))
}

// evaluate returns the value of a JavaScript expression, which must be a string.
func (b *browser) evaluate(expression string) string {
	b.t.Helper()
	value, err := chromedp.Run(b.ctx, chromedp.Evaluate[string](expression))
	harness.RequireNoError(b.t, err)
	return value
}

func formatTextExpression(selector string) string {
	return fmt.Sprintf("document.querySelector(%q)?.innerText ?? ''", selector)
}

func (b *browser) readText(selector string) string { return b.evaluate(formatTextExpression(selector)) }

// waitForText waits, without a reload, until the first element that selector matches shows each of fragments.
func (b *browser) waitForText(selector string, fragments ...string) {
	b.t.Helper()
	for _, fragment := range fragments {
		b.waitForValue(selector, formatTextExpression(selector), fragment)
	}
}

func (b *browser) waitForValue(description, expression, fragment string) {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, pageTimeout)
	defer cancel()
	err := retry.Poll(ctx, 30*time.Millisecond, func() (done bool, err error) {
		value, _ := chromedp.Run(ctx, chromedp.Evaluate[string](expression)) // it fails during a navigation
		return strings.Contains(value, fragment), nil
	})
	if err != nil {
		b.t.Fatalf("timed out waiting for %s to have %q, on the page:\n%s", description, fragment, b.readText("body"))
	}
}

// checkPage fails the test if a script has failed, event text has become an element, or the page is wider than either
// viewport. If TEST_SCREENSHOTS names a directory, it saves the page there in both widths and both themes.
func (b *browser) checkPage(name string) {
	b.t.Helper()
	if problems := b.evaluate(`(sessionStorage.problems ?? "") + (document.querySelector("main :is(img, script)")?.outerHTML ?? "")`); problems != "" {
		b.t.Errorf("the page %s has problems: %s", name, problems)
	}
	for _, width := range []int64{narrowViewport, wideViewport} {
		b.perform(chromedp.EmulateViewport(width, viewportHeight))
		if overflow := b.evaluate("String(document.documentElement.scrollWidth - document.documentElement.clientWidth)"); overflow != "0" {
			b.t.Errorf("the page %s exceeds a width of %d pixels by %s", name, width, overflow)
		}
		if dir := os.Getenv("TEST_SCREENSHOTS"); dir != "" {
			b.saveScreenshots(filepath.Join(dir, fmt.Sprintf("%s-%d", name, width)))
		}
	}
}

func (b *browser) saveScreenshots(pathPrefix string) {
	const pngQuality = 100
	for _, theme := range []string{"dark", "light"} {
		media := emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: theme}}}
		_, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, media)
		harness.RequireNoError(b.t, err)
		image, err := chromedp.Run(b.ctx, chromedp.FullScreenshot(pngQuality))
		harness.RequireNoError(b.t, err)
		harness.RequireNoError(b.t, os.WriteFile(pathPrefix+"-"+theme+".png", image, 0o600))
	}
}
