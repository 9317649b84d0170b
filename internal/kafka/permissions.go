package kafka

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/eventreplay/replay/config"
)

// Operation is an ACL operation, as kafka-acls.sh spells it.
type Operation string

// The operations that [Cluster.CheckPermissions] supports.
const (
	OpRead            Operation = "Read"
	OpWrite           Operation = "Write"
	OpDescribe        Operation = "Describe"
	OpDescribeConfigs Operation = "DescribeConfigs"
)

var operationBits = map[Operation]kmsg.ACLOperation{
	OpRead:            kmsg.ACLOperationRead,
	OpWrite:           kmsg.ACLOperationWrite,
	OpDescribe:        kmsg.ACLOperationDescribe,
	OpDescribeConfigs: kmsg.ACLOperationDescribeConfigs,
}

// operationsOmitted is the value of AuthorizedOperations from a broker that does not report them.
const operationsOmitted = math.MinInt32

// Permissions are operations on one topic or one group, which need not exist.
type Permissions struct {
	Topic, Group string
	Operations   []Operation
}

// CheckPermissions compares required with the user's authorized operations.
// The error lists the missing operations and the command that grants them.
func (c *Cluster) CheckPermissions(ctx context.Context, required Permissions) error {
	kind, name := "topic", required.Topic
	fetchOperations := c.fetchTopicOperations
	if required.Group != "" {
		kind, name = "group", required.Group
		fetchOperations = c.fetchGroupOperations
	}
	allowed, err := fetchOperations(ctx, name)
	switch {
	case IsAuthorizationError(err):
		allowed = 0
	case err != nil:
		return fmt.Errorf("%s %s: %w", kind, name, err)
	case allowed == operationsOmitted:
		return nil
	}
	var missing []string
	for _, operation := range required.Operations {
		if allowed&(1<<operationBits[operation]) == 0 {
			missing = append(missing, string(operation))
		}
	}
	if missing == nil {
		return nil
	}
	return fmt.Errorf("this Kafka user lacks %s on %s %s; %s", strings.Join(missing, ", "), kind, name, c.FormatGrantHint(kind, name, missing...))
}

// FormatGrantHint says how to grant operations on a resource to this user: with a kafka-acls.sh
// command or, under MSK IAM, in a policy. A name that ends in * is a prefix.
func (c *Cluster) FormatGrantHint(kind, name string, operations ...string) string {
	user := "NAME"
	switch c.settings.SASL.Mechanism {
	case config.MSKIAM:
		return fmt.Sprintf(`MSK ignores ACLs under IAM, so add %s %s to the role's IAM policy; "Amazon MSK with IAM" in docs/security.md has one to copy`, kind, name)
	case config.Plain, config.Scram256, config.Scram512:
		user = c.settings.SASL.Username
	}
	if prefix, isPrefix := strings.CutSuffix(name, "*"); isPrefix {
		name = prefix + " --resource-pattern-type prefixed"
	}
	return fmt.Sprintf("grant it with kafka-acls.sh --add --allow-principal User:%s --operation %s --%s %s",
		user, strings.Join(operations, " --operation "), kind, name)
}

// DescribeTopicFor is [Cluster.DescribeTopic] for a caller that will read or write. Read and Write
// both imply Describe, so an authorization error names operation instead.
func (c *Cluster) DescribeTopicFor(ctx context.Context, operation Operation, name string) (Topic, error) {
	topic, err := c.DescribeTopic(ctx, name)
	if IsAuthorizationError(err) {
		err = WrapError(errors.Unwrap(err), string(operation), "topic", name)
	}
	return topic, err
}

func (c *Cluster) fetchTopicOperations(ctx context.Context, name string) (bits int32, err error) {
	topic, err := fetchTopicMetadata(ctx, c.client, name, true)
	if IsUnknownTopic(err) {
		err = nil
	}
	return topic.AuthorizedOperations, err
}

func (c *Cluster) fetchGroupOperations(ctx context.Context, group string) (bits int32, err error) {
	// From version 6 on, the response omits the operations of a group that does not exist.
	versions := kversion.Stable()
	versions.SetMaxKeyVersion(kmsg.DescribeGroups.Int16(), 5)
	client, err := c.NewClient(kgo.MaxVersions(versions))
	if err != nil {
		return 0, err
	}
	defer client.Close()
	request := kmsg.NewPtrDescribeGroupsRequest()
	request.Groups = []string{group}
	request.IncludeAuthorizedOperations = true
	response, err := request.RequestWith(ctx, client)
	if err != nil || len(response.Groups) == 0 {
		return operationsOmitted, err
	}
	return response.Groups[0].AuthorizedOperations, kerr.ErrorForCode(response.Groups[0].ErrorCode)
}
