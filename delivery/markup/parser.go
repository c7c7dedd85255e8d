package markup

import (
	"bytes"
	"sync"

	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/parser"
	"github.com/yuin/goldmark/text"
	"github.com/yuin/goldmark/util"
)

// Markup past these bounds is shown as it was written. They keep parsing linear.
const (
	maxBytes   = 2 << 20
	maxLines   = 50_000
	maxNesting = 8   // quotes and lists inside each other
	maxMarks   = 512 // inline markup characters in one paragraph
)

var (
	untrustedParser = sync.OnceValue(func() parser.Parser { return newParser() })
	templateParser  = sync.OnceValue(func() parser.Parser { return newParser(mentionParser{}) })
)

// newParser reads GFM without raw HTML and link reference definitions. Both would swallow text
// such as "List<String>" or "[error]: timeout".
func newParser(extra ...parser.InlineParser) parser.Parser {
	inlines := append([]parser.InlineParser{markLimit{}}, extra...)
	inlines = append(inlines,
		addressParser{},
		extension.NewTaskCheckBoxParser(),
		parser.NewCodeSpanParser(),
		parser.NewLinkParser(),
		parser.NewAutoLinkParser(),
		parser.NewEmphasisParser(),
		extension.NewStrikethroughParser(),
	)
	return parser.NewParser(
		parser.WithBlockParsers(inOrder[parser.BlockParser](
			oneLineHeading{parser.NewSetextHeadingParser()},
			parser.NewThematicBreakParser(),
			nestingLimit{parser.NewListParser()},
			parser.NewListItemParser(),
			parser.NewCodeBlockParser(),
			parser.NewATXHeadingParser(),
			parser.NewFencedCodeBlockParser(),
			nestingLimit{parser.NewBlockquoteParser()},
			parser.NewParagraphParser(),
		)...),
		parser.WithInlineParsers(inOrder(inlines...)...),
		parser.WithParagraphTransformers(inOrder(cellLimit{extension.NewTableParagraphTransformer()})...),
	)
}

func inOrder[T any](values ...T) []util.PrioritizedValue {
	ordered := make([]util.PrioritizedValue, len(values))
	for i, value := range values {
		ordered[i] = util.Prioritized(value, i)
	}
	return ordered
}

// oneLineHeading lets an underline make a heading of one line only. Under several it is meant as
// a rule, and under a table goldmark would move the lines above the table below it.
type oneLineHeading struct{ parser.BlockParser }

func (h oneLineHeading) Open(parent ast.Node, source text.Reader, pc parser.Context) (ast.Node, parser.State) {
	if above := pc.LastOpenedBlock().Node; ast.IsParagraph(above) && above.Lines().Len() > 1 {
		return nil, parser.NoChildren
	}
	return h.BlockParser.Open(parent, source, pc)
}

type nestingLimit struct{ parser.BlockParser }

func (l nestingLimit) Open(parent ast.Node, source text.Reader, pc parser.Context) (ast.Node, parser.State) {
	depth := 0
	for n := parent; n != nil; n = n.Parent() {
		if n.Kind() == ast.KindBlockquote || n.Kind() == ast.KindListItem {
			depth++
		}
	}
	if depth >= maxNesting {
		return nil, parser.NoChildren
	}
	return l.BlockParser.Open(parent, source, pc)
}

// cellLimit refuses a table that has more cells than bytes, which happens when short rows are
// filled up to a very wide header.
type cellLimit struct{ parser.ParagraphTransformer }

func (l cellLimit) Transform(paragraph *ast.Paragraph, source text.Reader, pc parser.Context) {
	lines, size, columns := paragraph.Lines(), 0, 0
	for i := range lines.Len() {
		line := lines.At(i)
		size += line.Len()
		columns = max(columns, bytes.Count(line.Value(source.Source()), []byte("|")))
	}
	if columns > 0 && columns*lines.Len() <= size {
		l.ParagraphTransformer.Transform(paragraph, source, pc)
	}
}

// markLimit takes the rest of a paragraph as text once it has had maxMarks, since each mark can
// cost a scan of the paragraph.
type markLimit struct{}

type markCount struct {
	block ast.Node
	marks int
}

var markCountKey = parser.NewContextKey()

func (markLimit) Trigger() []byte { return []byte("![]*_~`<") }

func (markLimit) Parse(parent ast.Node, source text.Reader, pc parser.Context) ast.Node {
	count, _ := pc.Get(markCountKey).(*markCount)
	if count == nil || count.block != parent {
		count = &markCount{block: parent}
		pc.Set(markCountKey, count)
	}
	line, _ := source.PeekLine()
	if count.marks += len(line) - len(bytes.TrimLeft(line, string(line[:1]))); count.marks <= maxMarks {
		return nil
	}
	return takeText(source, len(bytes.TrimSuffix(line, []byte("\n"))))
}

// addressParser keeps the rest of a bare address, as in https://host/__init__.py, from being read
// as markup. The builder makes the link.
type addressParser struct{}

func (addressParser) Trigger() []byte { return []byte(":") }

func (addressParser) Parse(_ ast.Node, source text.Reader, _ parser.Context) ast.Node {
	line, segment := source.PeekLine()
	if !bytes.HasPrefix(line, []byte("://")) || schemeLength(util.BytesToReadOnlyString(source.Source()[:segment.Start])) == 0 {
		return nil
	}
	return takeText(source, addressLength(util.BytesToReadOnlyString(line)))
}

func takeText(source text.Reader, length int) *ast.Text {
	_, segment := source.PeekLine()
	source.Advance(length)
	return ast.NewTextSegment(segment.WithStop(segment.Start + length))
}
