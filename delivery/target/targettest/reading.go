package targettest

import (
	"encoding/xml"
	"errors"
	"fmt"
	"html"
	"io"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/extension"
	goldhtml "github.com/yuin/goldmark/renderer/html"
)

var (
	gfm = goldmark.New(goldmark.WithExtensions(extension.GFM), goldmark.WithRendererOptions(goldhtml.WithUnsafe()))

	name     = regexp.MustCompile(`(?:^|[^\w/])(@\w[\w/-]*)`)
	codeTags = regexp.MustCompile(`(?s)<pre.*?</pre>|<code.*?</code>`)
	anyTag   = regexp.MustCompile(`(?s)<[^>]*>`)
	loading  = regexp.MustCompile(`(?i)<(img|image|svg|script|iframe|video|link|style)\b`)
)

func checkLength(text string, most int) error {
	switch length := utf8.RuneCountInString(text); {
	case strings.TrimSpace(text) == "":
		return errors.New("the text is empty")
	case length > most:
		return fmt.Errorf("the text has %d characters, and %d is the most", length, most)
	}
	return nil
}

func checkFences(source string) error {
	if strings.Count(source, "```")%2 != 0 {
		return errors.New("a code block is left open")
	}
	return nil
}

// readHTML returns what a page shows, and what it loads.
func readHTML(page string) (text string, effects []string) {
	for _, match := range loading.FindAllStringSubmatch(page, -1) {
		effects = append(effects, "load "+match[1])
	}
	return html.UnescapeString(anyTag.ReplaceAllString(page, "")), effects
}

// pingsIn lists the names that a page has outside its code.
func pingsIn(page string) (effects []string) {
	prose, _ := readHTML(codeTags.ReplaceAllString(page, " "))
	for _, match := range name.FindAllStringSubmatch(prose, -1) {
		effects = append(effects, "ping "+match[1])
	}
	return effects
}

func markdownToHTML(source string) string {
	var page strings.Builder
	_ = gfm.Convert([]byte(source), &page) // A Builder takes everything.
	return page.String()
}

// checkTags wants every tag closed in order, every < escaped, and only the given tags.
func checkTags(page string, allowed ...string) error {
	decoder := xml.NewDecoder(strings.NewReader("<all>" + page + "</all>"))
	for {
		token, err := decoder.Token()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if start, ok := token.(xml.StartElement); ok && start.Name.Local != "all" && !slices.Contains(allowed, start.Name.Local) {
			return fmt.Errorf("unsupported start tag %s", start.Name.Local)
		}
	}
}
