package azure

import (
	"cmp"
	"context"
	"errors"
	"os"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/azidentity"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"

	"github.com/eventreplay/replay/internal/store/backend"
	"github.com/eventreplay/replay/internal/store/cloudhttp"
	"github.com/eventreplay/replay/internal/storeurl"
)

// storageAccount is an Azure storage account and its credentials. Without key and sasToken, the default
// credential chain applies.
type storageAccount struct {
	name, endpoint string
	key, sasToken  string
}

func (a storageAccount) hasSecret() bool { return a.key != "" || a.sasToken != "" }

func formatPublicEndpoint(accountName string) string {
	return "https://" + accountName + ".blob.core.windows.net"
}

// resolveStorageAccount takes the account from location, and what location omits from the AZURE_STORAGE_* variables.
func resolveStorageAccount(location storeurl.Location) (storageAccount, error) {
	account, err := readLocationAccount(location)
	if err != nil {
		return storageAccount{}, err
	}
	defaults, err := readEnvironmentAccount()
	if err != nil && !account.hasSecret() {
		return storageAccount{}, err
	}
	if account.name == "" || account.name == defaults.name {
		if !account.hasSecret() {
			account.key = defaults.key
			account.sasToken = defaults.sasToken
		}
		account.name = defaults.name
		account.endpoint = cmp.Or(account.endpoint, defaults.endpoint)
	}
	endpoint := cmp.Or(location.Endpoint, account.endpoint)
	needsName := endpoint == "" || account.key != ""
	if needsName && account.name == "" {
		return storageAccount{}, errors.New("missing storage account name: set account in the spec, or AZURE_STORAGE_ACCOUNT")
	}
	endpoint = cmp.Or(endpoint, formatPublicEndpoint(account.name))
	account.endpoint = strings.TrimRight(endpoint, "/")
	return account, nil
}

// readLocationAccount rejects a connection string with a custom host unless location.Endpoint overrides it,
// because only location.Endpoint is checked against the allowlist.
func readLocationAccount(location storeurl.Location) (storageAccount, error) {
	credentials := location.Credentials
	if credentials.ConnectionString == "" {
		return storageAccount{name: location.Account, key: credentials.AccountKey, sasToken: credentials.SASToken}, nil
	}
	account, err := parseConnectionString(credentials.ConnectionString)
	if err != nil {
		return storageAccount{}, err
	}
	account.name = cmp.Or(account.name, location.Account)
	if location.Account != "" && account.name != location.Account {
		return storageAccount{}, backend.NewPermanentError(backend.ErrCredentials, "the connection string is for another account")
	}
	hasCustomHost := account.endpoint != "" && account.endpoint != formatPublicEndpoint(account.name)
	if hasCustomHost && location.Endpoint == "" {
		return storageAccount{}, errors.New("the connection string names a host other than the account's at core.windows.net; set endpoint to that URL")
	}
	return account, nil
}

// readEnvironmentAccount reads the same variables as the Azure CLI. The operator sets them, so they may name any host.
func readEnvironmentAccount() (storageAccount, error) {
	if connectionString := os.Getenv("AZURE_STORAGE_CONNECTION_STRING"); connectionString != "" {
		return parseConnectionString(connectionString)
	}
	return storageAccount{
		name:     os.Getenv("AZURE_STORAGE_ACCOUNT"),
		key:      os.Getenv("AZURE_STORAGE_KEY"),
		sasToken: os.Getenv("AZURE_STORAGE_SAS_TOKEN"),
	}, nil
}

// parseConnectionString replaces the SDK's parser, which does not expose the resulting host.
func parseConnectionString(connectionString string) (storageAccount, error) {
	fields := map[string]string{}
	for field := range strings.SplitSeq(connectionString, ";") {
		name, value, _ := strings.Cut(strings.TrimSpace(field), "=")
		fields[strings.ToLower(name)] = value
	}
	account := storageAccount{
		name:     fields["accountname"],
		endpoint: strings.TrimRight(fields["blobendpoint"], "/"),
		key:      fields["accountkey"],
		sasToken: fields["sharedaccesssignature"],
	}
	if account.name == "" { // The Azure portal omits AccountName from a SAS connection string.
		account.name = parseAccountName(account.endpoint)
	}
	suffix := fields["endpointsuffix"]
	if account.endpoint == "" && account.name != "" && suffix != "" {
		account.endpoint = "https://" + account.name + ".blob." + suffix
	}
	if !account.hasSecret() || !storeurl.IsHostLabel(account.name) {
		return storageAccount{}, backend.NewPermanentError(backend.ErrCredentials, "a connection string needs AccountName and AccountKey, or SharedAccessSignature")
	}
	return account, nil
}

// parseAccountName returns the account name in a public endpoint, or "" for any other endpoint.
func parseAccountName(endpoint string) string {
	name, _, _ := strings.Cut(strings.TrimPrefix(endpoint, "https://"), ".")
	if endpoint != formatPublicEndpoint(name) {
		return ""
	}
	return name
}

func (a storageAccount) newContainerClient(ctx context.Context, name string, options *container.ClientOptions) (*container.Client, error) {
	containerURL := a.endpoint + "/" + name
	switch {
	case a.key != "":
		key, err := container.NewSharedKeyCredential(a.name, strings.TrimSpace(a.key))
		if err != nil {
			return nil, backend.NewPermanentError(backend.ErrCredentials, "the account key is not base64")
		}
		return container.NewClientWithSharedKeyCredential(containerURL, key, options)
	case a.sasToken != "":
		token := strings.TrimPrefix(strings.TrimSpace(a.sasToken), "?")
		if !strings.Contains(token, "sig=") || strings.ContainsFunc(token, isInvalidInQuery) {
			return nil, backend.NewPermanentError(backend.ErrCredentials, "a SAS token is the part of a signed URL after the ?, such as sv=...&sig=...")
		}
		return container.NewClientWithNoCredential(containerURL+"?"+token, options)
	case !strings.HasPrefix(a.endpoint, "https://"):
		return nil, backend.NewPermanentError(backend.ErrCredentials, "an http:// endpoint needs an account key or a SAS token")
	}
	identity, err := loadDefaultCredential(ctx)
	if err != nil {
		const searched = "looked in the spec, the AZURE_* variables, the workload's identity and the Azure CLI: "
		return nil, backend.NewPermanentError(backend.ErrCredentials, searched+cloudhttp.CollapseWhitespace(err.Error()))
	}
	return container.NewClient(containerURL, identity, options)
}

func isInvalidInQuery(r rune) bool { return r <= ' ' || r > '~' || r == '?' || r == '#' }

// loadDefaultCredential requests one token, to verify that the default credential chain works. It ignores
// an outage of the token service, because each request to the store gets a token again, with retries.
func loadDefaultCredential(ctx context.Context) (*azidentity.DefaultAzureCredential, error) {
	ctx, cancel := context.WithTimeout(ctx, cloudhttp.CredentialsTimeout)
	defer cancel()
	identity, err := azidentity.NewDefaultAzureCredential(nil)
	if err != nil {
		return nil, err
	}
	_, err = identity.GetToken(ctx, policy.TokenRequestOptions{Scopes: []string{"https://storage.azure.com/.default"}})
	if isTokenServiceOutage(err) {
		return identity, nil
	}
	return identity, err
}

// isTokenServiceOutage reports whether the chain found a credential, and its token request failed without a
// rejection. If the chain finds none, its error is of another type.
func isTokenServiceOutage(err error) bool {
	_, hasCredential := errors.AsType[*azidentity.AuthenticationFailedError](err)
	return hasCredential && !isAuthenticationRejected(err)
}
