package filesink

import (
	"path/filepath"
	"testing"

	"github.com/eventreplay/replay/config"
)

func TestCanMatchDirectory_FollowsGlob(t *testing.T) {
	root := t.TempDir()
	for _, c := range []struct {
		glob, output string
		inside       bool
	}{
		{"", "out", true},
		{"*.json", "", true},
		{"**.json", "out", true},
		{"*/day-1.json", "out", true},
		{"{web,app}", "app/out", true},
		{"{web,app}", "out", false},
		{"*.{json,gz}", "out", false},
		{"events/**", "out", false},
		{"day-1.json", "out", false},
	} {
		source := new(config.SourceConfig)
		requireNoError(t, source.SetSource(root+"/"+c.glob))
		if got := canMatchDirectory(source, filepath.Join(root, c.output)); got != c.inside {
			t.Errorf("the glob %q and the output %q: got %v", c.glob, c.output, got)
		}
		requireNoError(t, source.SetSource("s3://bucket/in/"+c.glob))
		if got := canMatchDirectory(source, "s3://bucket/in/"+c.output); got != c.inside || canMatchDirectory(source, "s3://bucket/in2") {
			t.Errorf("in a bucket, the glob %q and the output %q: got %v", c.glob, c.output, got)
		}
	}
}
