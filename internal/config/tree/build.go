package tree

import (
	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/token"
)

// extent is how much a node comes to with its aliases written out.
type extent struct{ bytes, depth int }

// nodeBytes is what a node counts for beside its text, so that many empty ones are bounded too.
const nodeBytes = 16

// builder turns the parser's syntax tree into nodes.
type builder struct {
	anchors map[string]*Node
	extents map[*Node]extent
	// merged counts the work of merging, which leaves no trace in an extent where keys overlap.
	merged int
}

func newBuilder() *builder {
	return &builder{anchors: map[string]*Node{}, extents: map[*Node]extent{}}
}

func (b *builder) build(source ast.Node) (*Node, error) {
	switch source := source.(type) {
	case nil:
		return &Node{Kind: Null, Line: 1}, nil
	case *ast.AnchorNode:
		// The name is bound only once its value is built, so no value can contain itself.
		node, err := b.build(source.Value)
		b.anchors[source.Name.GetToken().Value] = node
		return node, err
	case *ast.AliasNode:
		if node := b.anchors[source.Value.GetToken().Value]; node != nil {
			return node, nil
		}
		return nil, errorAt(lineOf(source), "this alias names no anchor above it; if it is text that starts with *, put it in quotes")
	case *ast.TagNode:
		return b.tagged(source)
	case *ast.MappingKeyNode:
		return b.build(source.Value)
	case *ast.MappingNode:
		return b.mapping(source)
	case *ast.SequenceNode:
		return b.list(source)
	case *ast.LiteralNode:
		return b.measure(&Node{Kind: Scalar, Line: lineOf(source), Text: source.Value.Value})
	default:
		return b.measure(scalar(source))
	}
}

func scalar(source ast.Node) *Node {
	spelled := source.GetToken()
	node := &Node{Kind: Scalar, Line: lineOf(source), Text: spelled.Value}
	switch spelled.Type {
	case token.ImplicitNullType:
		node.Kind, node.Text = Null, ""
	case token.NullType:
		node.Kind = Null
	case token.SingleQuoteType, token.DoubleQuoteType:
	default:
		node.Plain = true
	}
	return node
}

func (b *builder) tagged(source *ast.TagNode) (*Node, error) {
	if source.Start.Value != string(token.StringTag) {
		return nil, errorAt(lineOf(source), "YAML tags other than !!str are not read; if this is text that starts with !, put it in quotes")
	}
	node, err := b.build(source.Value)
	if err != nil {
		return nil, err
	}
	if node.Kind == List || node.Kind == Map {
		return nil, errorAt(node.Line, "!!str needs text after it")
	}
	return b.measure(&Node{Kind: Scalar, Line: node.Line, Text: node.Text})
}

func (b *builder) list(source *ast.SequenceNode) (*Node, error) {
	node := &Node{Kind: List, Line: lineOf(source)}
	for _, value := range source.Values {
		item, err := b.build(value)
		if err != nil {
			return nil, err
		}
		node.Items = append(node.Items, item)
	}
	return b.measure(node)
}

func (b *builder) mapping(source *ast.MappingNode) (*Node, error) {
	node := &Node{Kind: Map, Line: lineOf(source)}
	var merged []*Node
	for _, pair := range source.Values {
		key, err := b.build(pair.Key)
		if err != nil {
			return nil, err
		}
		value, err := b.build(pair.Value)
		switch {
		case err != nil:
			return nil, err
		case key.Kind == List || key.Kind == Map:
			return nil, errorAt(lineOf(pair.Key), "a key must be text")
		case !pair.Key.IsMergeKey():
			bare := pair.Start.Type != token.MappingValueType
			node.Entries = append(node.Entries, Entry{Key: key.Text, Line: lineOf(pair.Key), Value: value, Bare: bare})
		case value.Kind == List:
			merged = append(merged, value.Items...)
		default:
			merged = append(merged, value)
		}
	}
	if err := b.merge(node, merged); err != nil {
		return nil, err
	}
	return b.measure(node)
}

// merge adds the keys that node lacks. Its own keys win, then those of earlier sources.
func (b *builder) merge(node *Node, sources []*Node) error {
	taken, seen := map[string]bool{}, 0
	for _, source := range sources {
		if source.Kind != Map {
			return errorAt(node.Line, "<< takes a map or a list of maps, as in <<: *defaults")
		}
		if b.merged += len(source.Entries) * nodeBytes; b.merged > maxExpanded {
			return tooLarge(node.Line)
		}
		for _, entry := range node.Entries[seen:] {
			taken[entry.Key] = true
		}
		seen = len(node.Entries)
		for _, entry := range source.Entries {
			if !taken[entry.Key] {
				node.Entries = append(node.Entries, entry)
			}
		}
	}
	return nil
}

// measure records the node's extent, and refuses one past the bounds.
func (b *builder) measure(node *Node) (*Node, error) {
	total := extent{bytes: nodeBytes + len(node.Text)}
	add := func(key string, child *Node) {
		total.bytes += len(key) + b.extents[child].bytes
		total.depth = max(total.depth, b.extents[child].depth+1)
	}
	for _, item := range node.Items {
		add("", item)
	}
	for _, entry := range node.Entries {
		add(entry.Key, entry.Value)
	}
	switch {
	case total.depth > maxDepth:
		return nil, tooDeep(node.Line)
	case total.bytes > maxExpanded:
		return nil, tooLarge(node.Line)
	}
	b.extents[node] = total
	return node, nil
}

func tooLarge(line int) error {
	return errorAt(line, "with its aliases written out, the file comes to more than 16 MiB; use fewer aliases")
}
