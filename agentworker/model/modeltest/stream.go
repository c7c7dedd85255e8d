package modeltest

import (
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/tidwall/gjson"
)

// Flow is how an answer goes to a call that asks for a stream.
type Flow struct {
	// Gap is the time between two words.
	Gap time.Duration
	// After that many words, the stream waits for Resume if that is set, and breaks off if Break is.
	After  int
	Resume <-chan struct{}
	Break  bool
	// Ignored answers in one piece, as some gateways do.
	Ignored bool
}

// eventStream sends a whole reply as its API's events.
type eventStream struct {
	w               http.ResponseWriter
	flow            Flow
	hungUp, closing <-chan struct{}
	words           int
}

func (s *eventStream) send(event object) {
	if kind, named := event["type"]; named {
		fmt.Fprintf(s.w, "event: %s\n", kind)
	}
	fmt.Fprintf(s.w, "data: %s\n\n", encode(event))
	_ = http.NewResponseController(s.w).Flush() // The caller may have hung up.
}

// text sends an event for each word.
func (s *eventStream) text(text string, event func(word string) object) {
	for word := range strings.SplitAfterSeq(text, " ") {
		if s.words == s.flow.After && (!(Answer{Until: s.flow.Resume}).await(s.hungUp, s.closing) || s.flow.Break) {
			panic(http.ErrAbortHandler)
		}
		if s.words++; !(Answer{Delay: s.flow.Gap}).await(s.hungUp, s.closing) {
			panic(http.ErrAbortHandler)
		}
		s.send(event(word))
	}
}

func halves(text string) []string {
	runes := []rune(text)
	return []string{string(runes[:len(runes)/2]), string(runes[len(runes)/2:])}
}

func streamChat(s *eventStream, whole gjson.Result, call Call) {
	chunk := func(delta object, finish any) object {
		return object{"object": "chat.completion.chunk", "choices": []object{{"index": 0, "delta": delta, "finish_reason": finish}}}
	}
	message := whole.Get("choices.0.message")
	s.send(chunk(object{"role": "assistant", "content": ""}, nil))
	for _, field := range []string{"reasoning_content", "refusal"} {
		for _, half := range halves(message.Get(field).Str) {
			s.send(chunk(object{field: half}, nil))
		}
	}
	s.text(message.Get("content").Str, func(word string) object { return chunk(object{"content": word}, nil) })
	for i, made := range message.Get("tool_calls").Array() {
		s.send(chunk(object{"tool_calls": []object{{
			"index": i, "id": made.Get("id").Str, "type": "function", "function": object{"name": made.Get("function.name").Str, "arguments": ""},
		}}}, nil))
		for _, half := range halves(made.Get("function.arguments").Str) {
			s.send(chunk(object{"tool_calls": []object{{"index": i, "function": object{"arguments": half}}}}, nil))
		}
	}
	s.send(chunk(object{}, whole.Get("choices.0.finish_reason").Str))
	if gjson.GetBytes(call.Body, "stream_options.include_usage").Bool() {
		s.send(object{"choices": []object{}, "usage": whole.Get("usage").Value()})
	}
	fmt.Fprint(s.w, "data: [DONE]\n\n")
}

func streamResponses(s *eventStream, whole gjson.Result, _ Call) {
	s.send(object{"type": "response.created", "response": object{"status": "in_progress", "output": []object{}}})
	for i, item := range whole.Get("output").Array() {
		s.send(object{"type": "response.output_item.added", "output_index": i, "item": object{"type": item.Get("type").Str}})
		if text := item.Get("content.0.text"); text.Exists() {
			s.text(text.Str, func(word string) object {
				return object{"type": "response.output_text.delta", "output_index": i, "delta": word}
			})
		}
		s.send(object{"type": "response.output_item.done", "output_index": i, "item": item.Value()})
	}
	s.send(object{"type": "response." + whole.Get("status").Str, "response": whole.Value()})
}

func streamAnthropic(s *eventStream, whole gjson.Result, _ Call) {
	usage, _ := whole.Get("usage").Value().(object)
	if usage != nil {
		usage["output_tokens"] = 0
	}
	s.send(object{"type": "message_start", "message": object{"content": []object{}, "usage": usage}})
	for i, block := range whole.Get("content").Array() {
		start := func(block object) { s.send(object{"type": "content_block_start", "index": i, "content_block": block}) }
		delta := func(kind, field, text string) object {
			return object{"type": "content_block_delta", "index": i, "delta": object{"type": kind, field: text}}
		}
		switch kind := block.Get("type").Str; kind {
		case "text":
			start(object{"type": kind, "text": ""})
			s.text(block.Get("text").Str, func(word string) object { return delta("text_delta", "text", word) })
		case "thinking":
			start(object{"type": kind, "thinking": ""})
			for _, half := range halves(block.Get("thinking").Str) {
				s.send(delta("thinking_delta", "thinking", half))
			}
			s.send(delta("signature_delta", "signature", block.Get("signature").Str))
		default:
			start(object{"type": kind, "id": block.Get("id").Str, "name": block.Get("name").Str, "input": object{}})
			for _, half := range halves(block.Get("input").Raw) {
				s.send(delta("input_json_delta", "partial_json", half))
			}
		}
		s.send(object{"type": "content_block_stop", "index": i})
	}
	s.send(object{
		"type": "message_delta", "usage": object{"output_tokens": whole.Get("usage.output_tokens").Int()},
		"delta": object{"stop_reason": whole.Get("stop_reason").Str, "stop_details": whole.Get("stop_details").Value()},
	})
	s.send(object{"type": "message_stop"})
}
