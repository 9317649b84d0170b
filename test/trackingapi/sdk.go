package trackingapi

import (
	"context"
	_ "embed"
	"os"
	"os/exec"

	"github.com/eventreplay/replay/test/stack"
)

const (
	segmentSDK     = "@segment/analytics-node@3.1.0"
	rudderStackSDK = "@rudderstack/rudder-sdk-node@3.1.2"
)

//go:embed send.mjs
var sendScript string

// NewSDKCommand returns a command that sends each event of the .json.gz files under the absolute
// path dir to url, through the vendor's SDK for Node.js. It installs the SDKs on first use.
func NewSDKCommand(ctx context.Context, vendor Vendor, url, dir string) (*exec.Cmd, error) {
	installDir, err := stack.InstallNPMPackages(ctx, "tracking-sdks-3.1.0-3.1.2", segmentSDK, rudderStackSDK)
	if err != nil {
		return nil, err
	}
	cmd := exec.CommandContext(ctx, "node", "--input-type=module", "--eval", sendScript, string(vendor), url, dir)
	cmd.Dir = installDir
	cmd.Env = []string{"PATH=" + os.Getenv("PATH")} // no proxy
	return cmd, nil
}
