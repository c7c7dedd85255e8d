package skill

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/hookline/hookline/agentworker/tool"
)

// ToolName is the tool that reads supporting files.
const ToolName = "skill_view"

// pageBytes fits within what one call of a tool may return.
const pageBytes = 30 << 10

const toolParameters = `{"type":"object","additionalProperties":false,"required":["path"],"properties":{` +
	`"path":{"type":"string","description":"As the skill lists it, beginning with the skill's name."},` +
	`"offset":{"type":"integer","minimum":0,"description":"The byte to start at, for a long file."}}}`

// Tool reads the files that the skills list, and no other. It runs none.
func Tool(skills []*Skill) (*tool.Tool, error) {
	view, err := tool.Local(ToolName, "Read a supporting file of a skill.", json.RawMessage(toolParameters),
		func(_ context.Context, arguments string) (string, error) {
			var asked struct {
				Path   string `json:"path"`
				Offset int64  `json:"offset"`
			}
			if err := json.Unmarshal([]byte(arguments), &asked); err != nil {
				return "", err
			}
			for _, s := range skills {
				if file, ok := strings.CutPrefix(path.Clean(asked.Path), s.Name+"/"); ok && slices.Contains(s.Supporting, file) {
					return s.read(file, asked.Offset)
				}
			}
			return "", &tool.Refusal{Reason: tool.RefusedPath, Detail: fmt.Sprintf("%.200q is not a file that a skill lists", asked.Path)}
		})
	if err != nil {
		return nil, err
	}
	view.ReadOnly = true
	return view, nil
}

func (s *Skill) read(name string, offset int64) (string, error) {
	file, err := os.OpenInRoot(s.folder, name)
	if err != nil {
		// The cause would name this machine's folders.
		return "", fmt.Errorf("%s/%s cannot be read any more", s.Name, name)
	}
	defer file.Close()
	page, err := io.ReadAll(io.NewSectionReader(file, offset, pageBytes+1))
	if len(page) > pageBytes {
		// A character that two pages shared would be lost to both.
		end := pageBytes
		for end > pageBytes-utf8.UTFMax && !utf8.RuneStart(page[end]) {
			end--
		}
		return fmt.Sprintf("%s\n[the file goes on at offset %d]", page[:end], offset+int64(end)), err
	}
	return string(page), err
}
