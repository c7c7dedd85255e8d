package markup

import (
	"regexp"
	"slices"
	"strings"

	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/parser"
	"github.com/yuin/goldmark/text"
)

// A mention is live in the dialects whose syntax it has, and is text in the others.
const (
	slackMention   = `<(?:!(?:here|channel|everyone|subteam\^[A-Z0-9]+)|[@#][A-Z][A-Z0-9]+)(?:\|[\w @.-]+)?>`
	discordMention = `<(?:@[!&]?|#)[0-9]+>|@everyone|@here`
	namedMention   = `@[[:alnum:]](?:[\w./-]*[[:alnum:]])?`
)

const namePunctuation = "./-_"

var (
	leadingMention = regexp.MustCompile(`^(?:` + slackMention + `|` + namedMention + `|` + discordMention + `)`)
	telegramUser   = exactly(`tg://user\?id=[0-9]+`)
	discordID      = exactly(`<@([!&]?)([0-9]+)>`)
)

func exactly(pattern string) *regexp.Regexp { return regexp.MustCompile(`^(?:` + pattern + `)$`) }

// Mentions is whom the operator's template mentions in Discord's syntax.
type Mentions struct {
	// Users and Roles hold ids, each once. They are never nil.
	Users, Roles []string
	// Everyone is set by @everyone or @here.
	Everyone bool
}

// Mentions returns what Discord's allowed_mentions must allow. Other services need no such list.
func (d *Document) Mentions() Mentions {
	m := Mentions{Users: []string{}, Roles: []string{}}
	for _, s := range d.spans {
		if s.kind != mentionSpan || !dialects[Discord].mentions(s) {
			continue
		}
		switch match := discordID.FindStringSubmatch(s.text); {
		case match == nil:
			m.Everyone = m.Everyone || s.text[0] == '@'
		case match[1] == "&":
			m.Roles = append(m.Roles, match[2])
		default:
			m.Users = append(m.Users, match[2])
		}
	}
	slices.Sort(m.Users)
	slices.Sort(m.Roles)
	m.Users, m.Roles = slices.Compact(m.Users), slices.Compact(m.Roles)
	return m
}

type mentionNode struct {
	ast.BaseInline
	written string
}

var mentionKind = ast.NewNodeKind("Mention")

func (*mentionNode) Kind() ast.NodeKind { return mentionKind }

func (n *mentionNode) Dump(source []byte, level int) { ast.DumpHelper(n, source, level, nil, nil) }

// mentionParser finds the mentions that an operator wrote in full. A name that touches a value,
// as in "@team-{name}", is none.
type mentionParser struct{}

func (mentionParser) Trigger() []byte { return []byte("<@") }

func (mentionParser) Parse(_ ast.Node, source text.Reader, _ parser.Context) ast.Node {
	line, _ := source.PeekLine()
	written := string(leadingMention.Find(line))
	if written == "" {
		return nil
	}
	if written[0] == '@' && (!endsWord(source.PrecendingCharacter()) || afterName(string(line[len(written):])) == standInStart) {
		return nil
	}
	source.Advance(len(written))
	return &mentionNode{written: written}
}

// afterName returns the first character past the punctuation that a name may contain.
func afterName(rest string) rune { return firstRune(strings.TrimLeft(rest, namePunctuation)) }

// lengthensName reports whether the text after a mention could be read as more of its name.
func lengthensName(mention span, rest []span) bool {
	if mention.text[0] != '@' {
		return false
	}
	for _, s := range rest {
		if text := strings.TrimLeft(s.text, "."); text != "" {
			return isAlphanumeric(text[0]) || strings.ContainsAny(text[:1], namePunctuation)
		}
	}
	return false
}
