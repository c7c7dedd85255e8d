package markup

import (
	"regexp"
	"strings"

	"github.com/yuin/goldmark/ast"
	gfm "github.com/yuin/goldmark/extension/ast"
	"github.com/yuin/goldmark/util"
)

var escapeOrEntity = regexp.MustCompile(`\\[[:punct:]]|&#?[[:alnum:]]{1,32};`)

// unescape works in one pass, so that "\&amp;" stays "&amp;".
func unescape(written []byte) string {
	if !strings.ContainsAny(util.BytesToReadOnlyString(written), `\&`) {
		return string(written)
	}
	return string(escapeOrEntity.ReplaceAllFunc(written, func(match []byte) []byte {
		if match[0] == '\\' {
			return match[1:]
		}
		return util.ResolveEntityNames(util.ResolveNumericReferences(match))
	}))
}

func (r *reader) inlines(parent ast.Node) {
	var written []byte // goldmark cuts text at each character that might have been markup
	for node := parent.FirstChild(); node != nil; node = node.NextSibling() {
		if text, ok := node.(*ast.Text); ok {
			written = append(written, text.Value(r.source)...)
			if text.SoftLineBreak() || text.HardLineBreak() {
				written = append(written, '\n')
			}
			continue
		}
		r.text(unescape(written))
		written = written[:0]
		r.inline(node)
	}
	r.text(unescape(written))
}

func (r *reader) inline(node ast.Node) {
	switch node := node.(type) {
	case *ast.Emphasis:
		if node.Level == 1 {
			r.styled(italic, node)
		} else {
			r.styled(bold, node)
		}
	case *gfm.Strikethrough:
		r.styled(struck, node)
	case *ast.CodeSpan:
		r.codeSpan(node)
	case *ast.Link:
		r.link(node, node.Destination, node.Title)
	case *ast.Image:
		r.link(node, node.Destination, node.Title)
	case *ast.AutoLink:
		r.autoLink(node)
	case *gfm.TaskCheckBox:
		if node.IsChecked {
			r.text("☑ ")
		} else {
			r.text("☐ ")
		}
	case *mentionNode:
		r.out.add(span{kind: mentionSpan, style: r.style, text: node.written})
	}
}

// line reads a node's content as one line, and returns it instead of adding it.
func (r reader) line(node ast.Node) []span {
	r.out = &builder{oneLine: true}
	r.inlines(node)
	return r.out.spans
}

func (r reader) styled(look style, node ast.Node) {
	r.style |= look
	r.inlines(node)
}

func (r *reader) text(text string) {
	if r.composer == nil {
		r.out.literal(text, r.style)
	} else {
		r.templateText(text)
	}
}

func (r *reader) codeSpan(node *ast.CodeSpan) {
	var written strings.Builder
	for child := node.FirstChild(); child != nil; child = child.NextSibling() {
		if text, ok := child.(*ast.Text); ok {
			written.Write(text.Value(r.source))
		}
	}
	code := strings.ReplaceAll(written.String(), "\n", " ")
	for parent := node.Parent(); parent != nil; parent = parent.Parent() {
		if parent.Kind() == gfm.KindTableCell {
			code = strings.ReplaceAll(code, `\|`, "|")
		}
	}
	r.out.add(span{style: r.style | monospace, text: r.composer.fill(code)})
}

func (r *reader) link(node ast.Node, destination, title []byte) {
	label, address := r.line(node), unescape(destination)
	if r.composer != nil && telegramUser.MatchString(address) && !isBlank(textOf(label)) {
		r.out.add(span{kind: mentionSpan, style: r.style, text: strings.TrimSpace(textOf(label)), url: address})
	} else {
		r.out.link(label, r.composer.fillAddress(address), r.style)
	}
	if len(title) > 0 {
		r.text(" (" + unescape(title) + ")")
	}
}

// autoLink keeps the brackets of what is not a link after all, as in "Vec<std::string>".
func (r *reader) autoLink(node *ast.AutoLink) {
	written := string(node.Label(r.source))
	text := r.composer.fillAddress(written)
	switch {
	case node.AutoLinkType == ast.AutoLinkEmail:
		r.out.add(span{style: r.style, text: "<" + text + ">"})
	case safeAddress(text) == "":
		r.text("<" + written + ">")
	default:
		r.out.address(text, r.style)
	}
}
