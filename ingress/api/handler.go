// Package api is the door for callers that want the answer back: the OpenAI-compatible API, and Runs.
package api
