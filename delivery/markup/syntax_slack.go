package markup

import "strings"

// escapeSlack sets a literal mark between soft hyphens where it could pair up with another, since
// mrkdwn has no escape for them.
func escapeSlack(line []byte, text string) []byte {
	if len(line) == 0 && strings.HasPrefix(text, ">") { // even as an entity it starts a quote
		line = append(line, joiner...)
	}
	text = slackLiteral(text)
	for i := range len(text) {
		c, n := text[i], neighbours{line, text[i+1:]}
		mayPair := (c == '*' || c == '_' || c == '~') && !n.spaced() && !n.inWord() &&
			(strings.IndexByte(n.after, c) >= 0 || strings.LastIndexByte(text[:i], c) >= 0)
		if mayPair || c == '`' {
			line = append(line, softHyphen+text[i:i+1]+softHyphen...)
		} else {
			line = append(line, c)
		}
	}
	return line
}

func slackLiteral(text string) string { return escapeAngles(disarmPings(text)) }

func slackCode(line []byte, code string) []byte {
	if strings.Contains(code, "`") {
		return escapeSlack(line, code)
	}
	return markdownCode(line, slackLiteral(code))
}

func slackFence(code, _ string) string {
	return "```\n" + partBackticks(slackLiteral(code), 3) + "\n```"
}

func slackLink(line []byte, s span, label string) []byte {
	if s.kind == addressSpan {
		return append(line, "<"+escapeAngles(s.url)+">"...)
	}
	return append(line, "<"+escapeAngles(s.url)+"|"+label+">"...)
}
