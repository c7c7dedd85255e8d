package markup

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/yuin/goldmark/ast"
	gfm "github.com/yuin/goldmark/extension/ast"
	"github.com/yuin/goldmark/parser"
	"github.com/yuin/goldmark/text"
)

// maxItemNumber is the largest that CommonMark allows.
const maxItemNumber = 999_999_999

// highlighted lists the languages that a code block may name. Others, such as mermaid or
// suggestion, make GitHub and GitLab do more than show the code.
var highlighted = strings.Fields(`bash c c# c++ console cpp csharp css diff dockerfile elixir go graphql
	groovy hcl html http ini java javascript js json jsx kotlin lua makefile markdown nginx perl php powershell
	promql protobuf py python r rb ruby rust scala sh shell sql swift terraform text toml ts tsx typescript xml
	yaml yml zsh`)

var languageName = regexp.MustCompile(`^[\w+#.-]{0,20}$`)

// reader turns one piece of Markdown into spans.
type reader struct {
	out    *builder
	source []byte
	// composer is set only for an operator's template.
	composer *Composer
	path     []*container
	style    style
	// joins is set while the next paragraph would carry on the line that a value was put in.
	joins bool
}

func (r *reader) read(p parser.Parser, markdown string) {
	markdown = clean(markdown)
	if len(markdown) > maxBytes || strings.Count(markdown, "\n") > maxLines {
		r.startParagraph()
		r.text(markdown)
		return
	}
	r.source = []byte(markdown)
	r.blocks(p.Parse(text.NewReader(r.source)))
}

func (r *reader) blocks(parent ast.Node) {
	for node := parent.FirstChild(); node != nil; node = node.NextSibling() {
		switch node := node.(type) {
		case *ast.Blockquote:
			r.inside(&container{}, node)
		case *ast.List:
			r.list(node)
		case *ast.Heading:
			r.start(block{kind: headingBlock, level: node.Level})
			for _, s := range r.line(node) {
				r.out.add(s)
			}
		case *ast.ThematicBreak:
			r.start(block{kind: ruleBlock})
			r.out.add(span{text: "———"})
		case *ast.FencedCodeBlock, *ast.CodeBlock:
			r.code(node)
		case *gfm.Table:
			r.table(node)
		default:
			r.startParagraph()
			r.inlines(node)
		}
	}
}

func (r *reader) start(b block) {
	b.path, r.joins = r.path, false
	r.out.start(b)
}

func (r *reader) startParagraph() {
	if !r.joins {
		r.start(block{})
	}
	r.joins = false
}

func (r *reader) inside(c *container, node ast.Node) {
	outer := r.path
	r.path, r.joins = append(slices.Clip(outer), c), false
	r.blocks(node)
	r.path = outer
}

func (r *reader) list(node *ast.List) {
	items, number := &list{ordered: node.IsOrdered()}, node.Start
	for item := node.FirstChild(); item != nil; item = item.NextSibling() {
		if item.HasChildren() {
			r.inside(&container{list: items, number: number}, item)
		} else { // an answer of just "42." is an empty item
			marker := string(rune(node.Marker))
			if items.ordered {
				marker = strconv.Itoa(number) + marker
			}
			r.start(block{})
			r.out.add(span{text: marker})
		}
		number = min(number+1, maxItemNumber)
	}
}

func (r *reader) code(node ast.Node) {
	code, language := string(node.Lines().Value(r.source)), ""
	if fenced, ok := node.(*ast.FencedCodeBlock); ok && fenced.Info != nil {
		info := string(fenced.Info.Value(r.source))
		if name := strings.ToLower(info); slices.Contains(highlighted, name) {
			language = name
		} else if !languageName.MatchString(info) {
			code = info + "\n" + code
		}
	}
	r.start(block{kind: codeBlock, language: language})
	r.out.add(span{style: monospace, text: r.composer.fill(code)})
}
