package schema

// ZeroTopicID is the id of every topic on brokers that predate topic ids. An upgrade replaces it with a real id.
const ZeroTopicID = "00000000000000000000000000000000"

// MayBeSameTopic reports whether two ids that were seen under one topic name can belong to the same topic.
func MayBeSameTopic(firstID, secondID string) bool {
	return firstID == secondID || firstID == ZeroTopicID || secondID == ZeroTopicID
}
