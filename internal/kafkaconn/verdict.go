package kafkaconn

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/hookline/hookline/internal/fault"
)

// verdicts has the errors that do not simply mean that Kafka is unavailable.
var verdicts = []struct {
	verdict fault.Verdict
	cause   fault.Cause
	errors  []error
}{
	{fault.Permanent, fault.TooLarge, []error{kerr.MessageTooLarge, kerr.RecordListTooLarge}},
	{fault.Permanent, fault.Rejected, []error{kerr.InvalidRecord}},
	{fault.Hold, fault.Credentials, []error{
		kerr.SaslAuthenticationFailed, kerr.UnsupportedSaslMechanism, kerr.IllegalSaslState,
		kerr.TopicAuthorizationFailed, kerr.GroupAuthorizationFailed, kerr.ClusterAuthorizationFailed,
	}},
}

// Judge gives a client's error its verdict, and a text that holds no secret.
func (c *Cluster) Judge(err error) *fault.Error {
	text := c.scrubber.Scrub(err.Error())
	for _, row := range verdicts {
		if slices.ContainsFunc(row.errors, func(known error) bool { return errors.Is(err, known) }) {
			return fault.New(row.verdict, row.cause, "Kafka refused: %s", text)
		}
	}
	return fault.New(fault.Hold, fault.Unavailable, "Kafka is unavailable: %s", text)
}

// Describe asks for the cluster's id and the topics' partitions. It creates no topic.
func Describe(ctx context.Context, client *kgo.Client, topics ...string) (*kmsg.MetadataResponse, error) {
	request := kmsg.NewPtrMetadataRequest()
	for _, topic := range topics {
		request.Topics = append(request.Topics, kmsg.MetadataRequestTopic{Topic: &topic})
	}
	return request.RequestWith(ctx, client)
}

// TopicError is what is wrong with a described topic, if anything.
func TopicError(topic kmsg.MetadataResponseTopic) error {
	if err := kerr.ErrorForCode(topic.ErrorCode); err != nil && topic.Topic != nil {
		return fmt.Errorf("topic %s: %w", *topic.Topic, err)
	}
	return nil
}

// Probe logs in, and checks that the topics exist. It reads and writes no record.
func (c *Cluster) Probe(ctx context.Context, topics ...string) error {
	client, err := c.Connect(kgo.RequestRetries(1))
	if err != nil {
		return err
	}
	defer client.Close()
	described, err := Describe(ctx, client, topics...)
	if err != nil {
		return c.Judge(err)
	}
	for _, topic := range described.Topics {
		if err := TopicError(topic); err != nil {
			return c.Judge(err)
		}
	}
	return nil
}
