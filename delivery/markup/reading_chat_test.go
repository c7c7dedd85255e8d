package markup_test

import (
	"fmt"
	"html"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Slack and Discord publish no parser. These take only the part of each syntax that is beyond doubt.

var (
	slackToken = regexp.MustCompile("^(?:```\n(?s:(.*?))\n```|`([^`\n]+)`|<([^<>|\\s]+)(?:\\|([^<>\n]+))?>|&(?:amp|lt|gt);)")
	slackStray = regexp.MustCompile("[<>]|```")

	discordToken = regexp.MustCompile("^(?:```[a-z+#]*\n(?s:(.*?))\n```|`` ([^\n]+?) ``|`([^`\n]+)`|" +
		`\\([[:punct:]])|<((?i:https?|mailto):[^<>\s]+)>|\]\(<([^<>\s]+)>\)|(\*\*|~~|_|\[))`)
	discordLineStart = regexp.MustCompile(`^(?:> )?(?: |- |[0-9]+\. )*(?:#{1,3} )?`)
)

// styles holds the marks that are open.
type styles []string

func (s *styles) toggle(mark string) {
	if last := len(*s) - 1; last >= 0 && (*s)[last] == mark {
		*s = (*s)[:last]
	} else {
		*s = append(*s, mark)
	}
}

func around(message string, at int) (before, after rune) {
	before, _ = utf8.DecodeLastRuneInString(" " + message[max(at-utf8.UTFMax, 0):at])
	after, _ = utf8.DecodeRuneInString(message[at+1:min(at+1+utf8.UTFMax, len(message))] + " ")
	return before, after
}

func inWord(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) || r == '\u00ad' }

func touchesWord(message string, at, length int) bool {
	before, _ := around(message, at)
	_, after := around(message, at+length-1)
	return inWord(before) || inWord(after)
}

func readSlack(message string) (reading, error) {
	var (
		t    transcript
		open styles
	)
	for at := 0; at < len(message); {
		c := message[at : at+1]
		before, after := around(message, at)
		literal := inWord(before) && inWord(after) || c != "`" && unicode.IsSpace(before) && unicode.IsSpace(after)
		switch {
		case c == "<" || c == "&" || c == "`" && !literal:
			m := slackToken.FindStringSubmatch(message[at:])
			if m == nil || slackStray.MatchString(m[1]+m[2]) || m[2] != "" && touchesWord(message, at, len(m[0])) {
				return reading{}, fmt.Errorf("stray %s at %d", c, at)
			}
			switch {
			case c == "&":
				t.text(html.UnescapeString(m[0]), true)
			case c == "<" && m[4] == "":
				t.text(html.UnescapeString(m[3]), false)
			default:
				t.text(html.UnescapeString(m[1]+m[2]+m[4]), false)
			}
			if c == "<" {
				t.link(html.UnescapeString(m[3]))
			}
			at += len(m[0]) - 1
		case c == ">" && at > 0 && before != '\n', c == "\n" && len(open) > 0:
			return reading{}, fmt.Errorf("%q at %d, with %q open", c, at, open)
		case strings.ContainsAny(c, "*_~") && !literal:
			depth := len(open)
			if open.toggle(c); len(open) > depth && inWord(before) || len(open) < depth && inWord(after) {
				return reading{}, fmt.Errorf("%s at %d touches a word", c, at)
			}
		default:
			t.text(c, true)
		}
		at++
	}
	return t.reading(), allClosed(open)
}

func readDiscord(message string) (reading, error) {
	var (
		t    transcript
		open styles
	)
	for at := 0; at < len(message); {
		if at == 0 || message[at-1] == '\n' {
			if err := allClosed(open); err != nil {
				return reading{}, err
			}
			if at += len(discordLineStart.FindString(message[at:])); at == len(message) {
				break
			}
		}
		c := message[at : at+1]
		before, after := around(message, at)
		if !strings.ContainsAny(c, "`\\<[]*~_|") || c == "_" && inWord(before) && inWord(after) || c == "<" && after == ' ' {
			t.text(c, true)
			at++
			continue
		}
		m := discordToken.FindStringSubmatch(message[at:])
		if m == nil || strings.Contains(m[1], "```") || strings.Contains(m[2], "``") {
			return reading{}, fmt.Errorf("stray %s at %d", c, at)
		}
		t.text(m[1]+m[2]+m[3]+m[4]+m[5], false)
		if address := m[5] + m[6]; address != "" {
			t.link(address)
		}
		if m[6] != "" {
			open.toggle("[")
		} else if m[7] != "" {
			open.toggle(m[7])
		}
		at += len(m[0])
	}
	return t.reading(), allClosed(open)
}

func allClosed(open styles) error {
	if len(open) > 0 {
		return fmt.Errorf("%q left open", open)
	}
	return nil
}
