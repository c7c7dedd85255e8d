package markup

import (
	"regexp"
	"strings"
)

// Dialect is the markup of a service.
type Dialect uint8

const (
	Plain    Dialect = iota // mail text, PagerDuty, Home Assistant
	Slack                   // mrkdwn
	Telegram                // parse_mode HTML
	Discord
	Teams // an Adaptive Card's TextBlock
	GitHub
	GitLab
	HTML // a fragment for a mail's body
)

func (d Dialect) String() string { return dialects[d].name }

// dialect is all that differs between services. Where a field is unset, the service lacks the
// feature and gets the bare text.
type dialect struct {
	name string

	// escape appends literal text to the line so far.
	escape func(line []byte, text string) []byte
	// code appends a code span.
	code func(line []byte, code string) []byte
	// link appends a link, given its label as rendered.
	link func(line []byte, s span, label string) []byte
	// emphasis holds the marks for bold, italic and struck text.
	emphasis [3]marks
	// codeLabels allows a link's label to be a code span.
	codeLabels bool

	// mention matches the mentions of an operator that are passed on.
	mention *regexp.Regexp
	// userLinks passes on an operator's tg://user links.
	userLinks bool
	// acts reports a word that the service would act on, unless it is in a code span.
	acts func(word string) bool

	// fence returns a code block.
	fence func(code, language string) string
	table func(d *dialect, t *table) string
	// headings is how many levels there are. Deeper ones become bold.
	headings int
	rule     string
	// lineBreak goes before the line feed of a break inside a paragraph.
	lineBreak string
	// indent stands for a space at the start of a line.
	indent string

	layout layout
	bullet string
	quote  marks
	// maxElements is how many HTML elements of one message take effect.
	maxElements int
	// finish has the last word on a whole part.
	finish func(string) string
}

type marks struct {
	open, close string
	// inWords is set for delimiters that also work in the middle of a word.
	inWords bool
}

func delimiter(mark string) marks { return marks{open: mark, close: mark} }

func tag(name string) marks { return marks{open: "<" + name + ">", close: "</" + name + ">"} }

func (m marks) isTag() bool { return strings.HasPrefix(m.open, "<") }

var doubleStar = marks{open: "**", close: "**", inWords: true}

var dialects = [...]*dialect{
	Plain: {
		name:   "plain",
		escape: func(line []byte, text string) []byte { return append(line, text...) },
		link:   plainLink,
		indent: " ",
		bullet: "-",
		quote:  marks{open: "> "},
		finish: disarmPlain,
	},
	Slack: {
		name:     "slack",
		escape:   escapeSlack,
		code:     slackCode,
		link:     slackLink,
		emphasis: [...]marks{delimiter("*"), delimiter("_"), delimiter("~")},
		mention:  exactly(slackMention),
		acts:     hasScheme,
		fence:    slackFence,
		indent:   " ",
		bullet:   "•",
		quote:    marks{open: "> "},
	},
	Telegram: {
		name:      "telegram",
		escape:    escapeHTML,
		code:      htmlCode,
		link:      telegramLink,
		emphasis:  [...]marks{tag("b"), tag("i"), tag("s")},
		mention:   exactly(`@\w+`),
		userLinks: true,
		acts:      func(word string) bool { return hasName(word) || hasScheme(word) },
		fence:     htmlFence,
		indent:    " ",
		bullet:    "•",
		quote:     tag("blockquote"),
		// Telegram ignores the rest, which would lose links and let a name in a code span ping.
		maxElements: 100,
	},
	Discord: {
		name:       "discord",
		escape:     escapeDiscord,
		code:       discordCode,
		link:       discordLink,
		emphasis:   [...]marks{doubleStar, delimiter("_"), delimiter("~~")},
		codeLabels: true,
		mention:    exactly(discordMention),
		acts:       hasScheme,
		fence:      discordFence,
		headings:   3,
		indent:     noBreakSpace,
		bullet:     "-",
		quote:      marks{open: "> "},
	},
	Teams: {
		name:     "teams",
		escape:   escaping(isCommonMark),
		link:     markdownLink,
		emphasis: [...]marks{doubleStar, delimiter("_"), {}},
		indent:   noBreakSpace,
		layout:   paragraphLayout,
		bullet:   "•",
		quote:    marks{open: "│ "},
		finish:   disarmTemplates, // a card has functions such as {{DATE()}}
	},
	GitHub: forge("github", ""), // comments keep their line breaks
	GitLab: forge("gitlab", "  "),
	HTML: {
		name:       "html",
		escape:     escapeHTML,
		code:       htmlCode,
		link:       htmlLink,
		emphasis:   [...]marks{tag("strong"), tag("em"), tag("del")},
		codeLabels: true,
		fence:      htmlFence,
		table:      htmlTable,
		headings:   6,
		rule:       "<hr>",
		lineBreak:  "<br>",
		indent:     noBreakSpace,
		layout:     elementLayout,
		quote:      tag("blockquote"),
	},
}

func forge(name, lineBreak string) *dialect {
	return &dialect{
		name:       name,
		escape:     escaping(isForgeMarkdown),
		code:       markdownCode,
		link:       forgeLink,
		emphasis:   [...]marks{doubleStar, delimiter("_"), delimiter("~~")},
		codeLabels: true,
		mention:    exactly(namedMention),
		acts:       func(word string) bool { return hasName(word) || hasScheme(word) || hasReference(word) },
		fence:      forgeFence,
		table:      pipeTable,
		headings:   6,
		rule:       "***", // "---" can open front matter
		lineBreak:  lineBreak,
		indent:     noBreakSpace,
		layout:     nestedLayout,
		bullet:     "-",
		quote:      marks{open: "> "},
	}
}

// mentions reports whether the service understands an operator's mention.
func (d *dialect) mentions(s span) bool {
	if s.url != "" {
		return d.userLinks
	}
	return d.mention != nil && d.mention.MatchString(s.text)
}
