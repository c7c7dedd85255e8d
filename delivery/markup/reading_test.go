package markup_test

import (
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/renderer/html"

	"github.com/hookline/hookline/delivery/markup"
)

// reading is what a service makes of a message.
type reading struct {
	// shown is the text that people see.
	shown string
	// prose is the text outside code and links, where services look for mentions. Each stretch is
	// on a line of its own.
	prose string
	// reachable is shown with each link's address after its label.
	reachable string
	links     []string
}

type transcript struct {
	shown, prose, reachable strings.Builder
	links                   []string
}

func (t *transcript) text(text string, isProse bool) {
	t.shown.WriteString(text)
	t.reachable.WriteString(text)
	if isProse {
		t.prose.WriteString(text)
	} else {
		t.prose.WriteString("\n")
	}
}

func (t *transcript) link(address string) {
	t.links = append(t.links, address)
	t.reachable.WriteString(address)
}

func (t *transcript) reading() reading {
	return reading{shown: t.shown.String(), prose: t.prose.String(), reachable: t.reachable.String(), links: t.links}
}

// service reads a message as strictly as the real one might.
type service struct {
	dialect markup.Dialect
	read    func(message string) (reading, error)
	// notInSource and notInProse match what the service would act on.
	notInSource, notInProse *regexp.Regexp
}

const (
	telegramTags = "a b i s code pre blockquote"
	teamsTags    = "a p strong em"
	pageTags     = "a p br hr strong em del code pre blockquote ul ol li h1 h2 h3 h4 h5 h6 table thead tbody tr th td"
)

var (
	forgeCommand = regexp.MustCompile(`(?m)^/|\r`)
	forgeAction  = regexp.MustCompile(`@\w|[#!][0-9]`)

	// goldmark's own pattern for mail addresses takes backticks too, which GFM's does not.
	forgeHTML = goldmarkHTML(extension.Table, extension.Strikethrough, extension.TaskList, extension.Footnote, extension.DefinitionList,
		extension.NewLinkify(extension.WithLinkifyEmailRegexp(regexp.MustCompile(`^[\w.+-]+@[\w-]+(\.[\w-]+)+`))))

	services = []service{
		{markup.Plain, readPlain, regexp.MustCompile(`\{[{%#]|!\[|(?i:<img)`), nil},
		{markup.Slack, readSlack, regexp.MustCompile(`<[!@#]`), regexp.MustCompile(`@(here|channel|everyone)`)},
		{markup.Telegram, readElements(telegramTags), nil, regexp.MustCompile(`@\w|tg://\w`)},
		{markup.Discord, readDiscord, regexp.MustCompile(`@everyone|@here|<@[!&]?[0-9]`), nil},
		{markup.Teams, readMarkdown(goldmarkHTML(), teamsTags), regexp.MustCompile(`<at|\{\{`), nil},
		{markup.GitHub, readMarkdown(forgeHTML, pageTags), forgeCommand, forgeAction},
		{markup.GitLab, readMarkdown(forgeHTML, pageTags), forgeCommand, forgeAction},
		{markup.HTML, readElements(pageTags), nil, nil},
	}
)

var allowedLink = regexp.MustCompile(`^(?i:https?://|mailto:)`)

// receive fails if an untrusted message is ill-formed or would make the service do anything.
func (s service) receive(message string) (reading, error) {
	r, err := s.read(message)
	switch {
	case err != nil:
		return r, err
	case s.notInSource != nil && s.notInSource.MatchString(message):
		return r, fmt.Errorf("the source has %q", s.notInSource.FindString(message))
	case s.notInProse != nil && s.notInProse.MatchString(r.prose):
		return r, fmt.Errorf("the prose has %q", s.notInProse.FindString(r.prose))
	}
	for _, link := range r.links {
		if !allowedLink.MatchString(link) {
			return r, fmt.Errorf("a link leads to %q", link)
		}
	}
	return r, nil
}

func readPlain(message string) (reading, error) {
	return reading{shown: message, reachable: message}, nil
}

func goldmarkHTML(extensions ...goldmark.Extender) func(string) (string, error) {
	converter := goldmark.New(goldmark.WithExtensions(extensions...), goldmark.WithRendererOptions(html.WithXHTML()))
	return func(message string) (string, error) {
		var page strings.Builder
		err := converter.Convert([]byte(message), &page)
		return page.String(), err
	}
}

func readMarkdown(toHTML func(string) (string, error), tags string) func(string) (reading, error) {
	return func(message string) (reading, error) {
		page, err := toHTML(message)
		if err != nil {
			return reading{}, err
		}
		return readElements(tags)(page)
	}
}

var asXML = strings.NewReplacer("<br>", "<br/>", "<hr>", "<hr/>", "\ufffe", "\ufffd", "\uffff", "\ufffd")

// readElements takes only well-formed XML with the given tags.
func readElements(tags string) func(string) (reading, error) {
	allowed := strings.Fields(tags)
	return func(message string) (reading, error) {
		var (
			t       transcript
			open    []string
			address string
		)
		decoder := xml.NewDecoder(strings.NewReader(asXML.Replace(message)))
		for {
			token, err := decoder.Token()
			if errors.Is(err, io.EOF) {
				return t.reading(), nil
			} else if err != nil {
				return reading{}, err
			}
			t.prose.WriteString("\n")
			switch token := token.(type) {
			case xml.CharData:
				t.text(string(token), !slices.ContainsFunc(open, func(tag string) bool { return tag == "a" || tag == "code" || tag == "pre" }))
			case xml.StartElement:
				if err := checkElement(token, allowed); err != nil {
					return reading{}, err
				}
				if open = append(open, token.Name.Local); token.Name.Local == "a" {
					address = token.Attr[0].Value
				}
			case xml.EndElement:
				if open = open[:len(open)-1]; token.Name.Local == "a" {
					t.link(address)
				}
			default: // raw HTML in Markdown comes out as a comment
				return reading{}, fmt.Errorf("hidden content: %s", token)
			}
		}
	}
}

func checkElement(element xml.StartElement, allowed []string) error {
	if !slices.Contains(allowed, element.Name.Local) {
		return fmt.Errorf("<%s> is not allowed", element.Name.Local)
	}
	for _, attribute := range element.Attr {
		if !slices.Contains(strings.Fields("href class align start border cellpadding cellspacing"), attribute.Name.Local) {
			return fmt.Errorf("<%s %s> is not allowed", element.Name.Local, attribute.Name.Local)
		}
	}
	return nil
}
