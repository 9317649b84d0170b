package eventjson

import "slices"

// memberCollector receives the members of an object from skipObject.
type memberCollector struct {
	members []member
	// node, if set, names the members that a mapping reads. children has a collector for each of its children.
	node     *pathNode
	children []memberCollector
	// collectsNested is set if a path of node continues inside a member.
	collectsNested bool
}

// setNode makes c collect the nested objects that node names. It reuses the buffers of c.
func (c *memberCollector) setNode(node *pathNode) {
	c.node = node
	childCount := len(node.children)
	c.children = slices.Grow(c.children[:0], childCount)[:childCount]
	c.collectsNested = false
	for i, child := range node.children {
		c.children[i].setNode(child)
		c.collectsNested = c.collectsNested || len(child.children) > 0
	}
}

// skipMemberValue is skipValue for the member quotedName. It collects the members of an object that c.node names.
func (c *memberCollector) skipMemberValue(b, quotedName []byte, i, depth int, hasInvalidUTF8 *bool) (int, bool) {
	if !hasByteAt(b, i, '{') {
		return skipValue(b, i, depth, hasInvalidUTF8)
	}
	name := DecodeText(quotedName)
	for index, node := range c.node.children {
		if len(node.children) > 0 && node.name == string(name) {
			child := &c.children[index]
			child.members = child.members[:0]
			return skipObject(b, i, depth+1, child, hasInvalidUTF8)
		}
	}
	return skipObject(b, i, depth+1, nil, hasInvalidUTF8)
}
