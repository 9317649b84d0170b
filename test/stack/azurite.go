package stack

import (
	"context"
	"encoding/base64"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"time"

	"github.com/eventreplay/replay/internal/retry"
)

const azuriteVersion = "3.38.0" // runs on Node.js 26

// AzureAccount is the only storage account of every Azurite that this package starts.
const AzureAccount = "shop"

// AzureKey is that account's key.
var AzureKey = base64.StdEncoding.EncodeToString([]byte("a key for an emulator on loopback"))

// Azurite is Microsoft's emulator of Blob Storage, in memory.
type Azurite struct {
	*Process
	// Endpoint is the account's URL.
	Endpoint string
}

// ConnectionString returns what AZURE_STORAGE_CONNECTION_STRING would contain.
func (a *Azurite) ConnectionString() string {
	return fmt.Sprintf("AccountName=%s;AccountKey=%s;BlobEndpoint=%s", AzureAccount, AzureKey, a.Endpoint)
}

// StartAzurite installs Azurite into the cache on first use, and starts it in dir with no containers.
func StartAzurite(ctx context.Context, dir string) (*Azurite, error) {
	installDir, err := InstallNPMPackages(ctx, "azurite-"+azuriteVersion, "azurite@"+azuriteVersion)
	if err != nil {
		return nil, err
	}
	port, err := FreePort()
	if err != nil {
		return nil, err
	}
	program := filepath.Join(installDir, "node_modules", ".bin", "azurite-blob")
	cmd := exec.Command(program, "--blobHost", "127.0.0.1", "--blobPort", strconv.Itoa(port),
		"--inMemoryPersistence", "--disableTelemetry", "--skipApiVersionCheck", "--silent")
	cmd.Dir = dir
	cmd.Env = append(os.Environ(), "AZURITE_ACCOUNTS="+AzureAccount+":"+AzureKey)
	cmd.Stderr = os.Stderr
	process, err := StartProcess(cmd)
	if err != nil {
		return nil, err
	}
	addr := Loopback(port)
	if err := waitForListener(ctx, process, addr); err != nil {
		process.Kill()
		return nil, fmt.Errorf("start Azurite on %s: %w", addr, err)
	}
	return &Azurite{Process: process, Endpoint: "http://" + addr + "/" + AzureAccount}, nil
}

// waitForListener returns nil once addr accepts connections, and an error if process exits first.
func waitForListener(ctx context.Context, process *Process, addr string) error {
	const timeout = time.Minute
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, fmt.Errorf("no connection accepted within %v", timeout))
	defer cancel()
	return retry.Poll(ctx, 50*time.Millisecond, func() (bool, error) {
		if process.Exited() {
			return false, fmt.Errorf("the process exited with code %d", process.Wait())
		}
		connection, err := net.Dial("tcp", addr)
		if err != nil {
			return false, nil
		}
		_ = connection.Close()
		return true, nil
	})
}
