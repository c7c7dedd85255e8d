package agentworker_test

import (
	"fmt"
	"testing"

	"github.com/hookline/hookline/agentworker/model/modeltest"
	"github.com/hookline/hookline/internal/config"
)

func TestAToolGetsAValueWithoutTheTagsAroundIt(t *testing.T) {
	t.Parallel()
	r := newRig(t, `tools: runbooks, prompt: "Read {path}"`)
	r.model.AnswerWith(func(call modeltest.Call) modeltest.Answer {
		if call.Step() > 0 {
			return say("Done.")
		}
		return modeltest.CallTool("runbooks_read", `{"path":"`+call.Prompt[len("Read "):]+`"}`)
	})
	r.run(ticket(`{"path":"disk.md"}`))
	wantIn(t, fmt.Sprint(r.store.last()), "Rotate the logs.")
}

func TestTwoToolsWithOneNameAreRefusedAtLoad(t *testing.T) {
	t.Parallel()
	_, err := config.Parse("hookline.yaml", []byte(`
models: {default: {base_url: "http://127.0.0.1:1", model: m}}
tools:
  k8s: {type: mcp, url: "http://127.0.0.1:1", approve: [docs_read]}
  k8s_docs: {type: files, root: .}
routes: {r: {tools: [k8s_docs, k8s]}}
`), t.TempDir(), config.Options{Needs: config.Needs{Worker: true}})
	wantIn(t, fmt.Sprint(err), "routes.r.tools: k8s would offer a tool named k8s_docs_read, and so does k8s_docs")
}
