package markup

import "strings"

// escapeAngles is enough for attributes too, because no address or language has a quote in it.
var escapeAngles = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;").Replace

func escapeHTML(line []byte, text string) []byte { return append(line, escapeAngles(text)...) }

func htmlCode(line []byte, code string) []byte {
	return append(line, "<code>"+escapeAngles(code)+"</code>"...)
}

func htmlFence(code, language string) string {
	if language == "" {
		return "<pre>" + escapeAngles(code) + "</pre>"
	}
	return `<pre><code class="language-` + language + `">` + escapeAngles(code) + "</code></pre>"
}

func htmlLink(line []byte, s span, label string) []byte {
	return append(line, `<a href="`+escapeAngles(s.url)+`">`+label+"</a>"...)
}

// telegramLink disarms the label, which becomes ordinary text if Telegram dislikes the address.
func telegramLink(line []byte, s span, label string) []byte {
	return htmlLink(line, s, disarmNames(label))
}

func plainLink(line []byte, s span, label string) []byte {
	if s.kind == addressSpan {
		return append(line, label...)
	}
	return append(line, label+" ("+s.url+")"...)
}
