package markup

import "strings"

const slackMarks = "*_~`"

// escapeSlack puts a soft hyphen beside a literal mark that could open or close a style. mrkdwn
// has no escape, but ignores a mark inside a word.
func escapeSlack(line []byte, text string) []byte {
	if len(line) == 0 && strings.HasPrefix(text, ">") { // even as an entity it starts a quote
		line = append(line, joiner...)
	}
	if lastRune(line) == '`' && text != "" && (!endsWord(firstRune(text)) || strings.ContainsAny(text[:1], slackMarks)) {
		line = append(line, wordGap...) // or the code span before it would not close
	}
	text = slackLiteral(text)
	for i := range len(text) {
		c, n := text[i], neighbours{line, text[i+1:]}
		spaced := i > 0 && text[i-1] == ' ' && n.spaceAfter()
		isMark := c == '`' || strings.IndexByte(slackMarks, c) >= 0 && !spaced
		if isMark && !isLetterOrDigit(lastRune(line)) {
			line = append(line, softHyphen...)
		}
		line = append(line, c)
		if isMark && !isLetterOrDigit(firstRune(n.after)) {
			line = append(line, softHyphen...)
		}
	}
	return line
}

func slackLiteral(text string) string { return escapeAngles(disarmPings(text)) }

func slackCode(line []byte, code string) []byte {
	if strings.Contains(code, "`") {
		return escapeSlack(line, code)
	}
	if !endsWord(lastRune(line)) {
		line = append(line, wordGap...)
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
