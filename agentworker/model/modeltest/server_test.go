package modeltest_test

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/hookline/hookline/agentworker/model/modeltest"
)

// Other tests show little unless the fake refuses what the real services do.
func TestBrokenRulesAreRefused(t *testing.T) {
	t.Parallel()
	const (
		chat, responses, messages = "/chat/completions", "/responses", "/messages"

		hi       = `{"role":"user","content":"hi"}`
		called   = `{"role":"assistant","content":"","tool_calls":[{"id":"1","type":"function","function":{"name":"a","arguments":"{}"}}]}`
		answered = `{"role":"tool","tool_call_id":"1","content":"ok"}`
		strict   = `"messages":[` + hi + `],"response_format":{"type":"json_schema","json_schema":{"name":"a","strict":true,"schema":`

		text   = `{"type":"text","text":"hi"}`
		opened = `"max_tokens":9,"messages":[{"role":"user","content":[` + text + `]}`
		use    = `{"type":"tool_use","id":"1","name":"a","input":{}}`
		result = `{"type":"tool_result","tool_use_id":"1","content":"ok"}`
	)
	server := modeltest.Start(t)
	for _, test := range []struct{ path, fields, want string }{
		{chat, `"messages":[` + hi + `],"top_z":1`, "unknown field"},
		{chat, `"messages":[` + hi + `,` + called + `,` + hi + `,` + answered + `]`, "no result right after"},
		{chat, `"messages":[` + hi + `,` + called + `,` + answered + `,` + answered + `]`, "answers no open call"},
		{chat, `"messages":[` + hi + `,` + called + `,` + answered + `,` + called + `,` + answered + `]`, "unique id"},
		{chat, `"messages":[` + hi + `],"tools":[{"type":"function","function":{"name":"a.b"}}]`, "must be unique and match"},
		{chat, `"messages":[` + hi + `],"tool_choice":"none"`, "only allowed when tools"},
		{chat, strict + `{"type":"object"}}}`, "additionalProperties"},
		{chat, strict + `{"type":"object","additionalProperties":false,"properties":{"a":{"type":"string"}}}}}`, "every key"},
		{responses, `"input":[]`, "store"},
		{responses, `"store":false,"input":[{"type":"function_call_output","call_id":"1","output":""}]`, "answers no open call"},
		{responses, `"store":false,"input":[{"type":"reasoning","id":"rs_1","summary":[]}]`, "not persisted"},
		{messages, `"messages":[]`, "max_tokens"},
		{messages, opened + `,{"role":"assistant","content":[` + text + `]}]`, "must end with"},
		{messages, opened + `,{"role":"assistant","content":[` + use + `]},{"role":"user","content":[` + text + `,` + result + `]}]`, "no result right after"},
		{messages, opened + `,{"role":"assistant","content":[{"type":"thinking","thinking":"changed","signature":"0"}]}]`, "signature"},
		{messages, opened + `],"output_config":{"format":{"type":"json_schema","schema":{"type":"integer","minimum":1}}}`, "minimum"},
	} {
		request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, server.URL+test.path,
			strings.NewReader(`{"model":"`+modeltest.Model+`",`+test.fields+`}`))
		if err != nil {
			t.Fatal(err)
		}
		request.Header = http.Header{
			"Content-Type": {"application/json"}, "Authorization": {"Bearer " + modeltest.Key},
			"X-Api-Key": {modeltest.Key}, "Anthropic-Version": {"2023-06-01"},
		}
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			t.Fatal(err)
		}
		said, _ := io.ReadAll(response.Body)
		response.Body.Close()
		if response.StatusCode != http.StatusBadRequest || !strings.Contains(string(said), test.want) {
			t.Errorf("%s: got %d %s, want %q", test.fields, response.StatusCode, said, test.want)
		}
	}
}
