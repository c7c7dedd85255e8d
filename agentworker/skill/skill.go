// Package skill reads SKILL.md folders, as Hermes Agent keeps them.
package skill

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"
)

const (
	mainFile = "SKILL.md"
	// maxFiles bounds the supporting files, whose names go into every prompt.
	maxFiles = 200
	// folderVariable stands for the skill's folder in its text.
	folderVariable = "${HERMES_SKILL_DIR}"
)

// Files is how skills are read, so that the caller can notice when they change.
type Files interface {
	Read(path string) ([]byte, error)
	List(folder string) ([]fs.DirEntry, error)
}

// Skill is one folder.
type Skill struct {
	// Name is from the frontmatter, or else the folder's.
	Name string
	// Text is SKILL.md without its frontmatter.
	Text string
	// Supporting lists the other files, with slashes, from the skill's folder.
	Supporting []string

	folder string
}

var (
	frontmatter = regexp.MustCompile(`(?s)\A---[ \t]*\n(.*?\n)??---[ \t]*(?:\n|\z)`)
	// Only the name is needed, and many a description is not valid YAML.
	nameLine = regexp.MustCompile(`(?m)^name:[ \t]*["']?([\pL\pN][\pL\pN ._-]*?)["']?[ \t]*(?:#.*)?$`)
)

// Load reads the skill in a folder.
func Load(files Files, folder string) (*Skill, error) {
	s, err := readMain(files, folder)
	switch {
	case err != nil:
		return nil, err
	case s.Text == "":
		return nil, fmt.Errorf("%s has no instructions; write them below its frontmatter", filepath.Join(folder, mainFile))
	}
	root, err := os.OpenRoot(folder)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	return s, s.listSupporting(files, root, ".")
}

func readMain(files Files, folder string) (*Skill, error) {
	file := filepath.Join(folder, mainFile)
	content, err := files.Read(file)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, fmt.Errorf("there is no %s; name a skill's folder", file)
	case err != nil:
		return nil, err
	case !utf8.Valid(content):
		return nil, fmt.Errorf("%s is not UTF-8; save it as that", file)
	}
	text := strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(strings.TrimPrefix(string(content), "\ufeff"))
	s := &Skill{Name: filepath.Base(folder), folder: folder}
	front := frontmatter.FindString(text)
	if front == "" && strings.HasPrefix(text, "---\n") {
		return nil, fmt.Errorf("the frontmatter of %s has no end; close it with a line of ---", file)
	}
	if name := nameLine.FindStringSubmatch(front); name != nil {
		s.Name = name[1]
	}
	s.Text = strings.ReplaceAll(strings.TrimSpace(text[len(front):]), folderVariable, s.Name)
	return s, nil
}

// listSupporting leaves out hidden files, and symlinks that lead out of the skill's folder.
func (s *Skill) listSupporting(files Files, root *os.Root, under string) error {
	entries, err := files.List(filepath.Join(s.folder, under))
	if err != nil {
		return err
	}
	for _, entry := range entries {
		name := path.Join(under, entry.Name())
		if name == mainFile || hidden(entry) {
			continue
		}
		switch info, err := root.Stat(name); {
		case err != nil:
		case info.Mode().IsRegular():
			s.Supporting = append(s.Supporting, name)
		case info.IsDir() && strings.Count(name, "/") < maxDepth:
			if err := s.listSupporting(files, root, name); err != nil {
				return err
			}
		}
		if len(s.Supporting) > maxFiles {
			return fmt.Errorf("%s has more than %d supporting files; grant so many as a files toolset instead", s.folder, maxFiles)
		}
	}
	return nil
}

func hidden(entry fs.DirEntry) bool { return strings.HasPrefix(entry.Name(), ".") }

// Instructions is the skills as a model is given them.
func Instructions(skills []*Skill) string {
	var parts []string
	for _, s := range skills {
		parts = append(parts, "# Skill: "+s.Name, s.Text)
		if len(s.Supporting) > 0 {
			parts = append(parts, fmt.Sprintf("Its files, which %s reads:\n- %s/%s",
				ToolName, s.Name, strings.Join(s.Supporting, "\n- "+s.Name+"/")))
		}
	}
	return strings.Join(parts, "\n\n")
}

// HaveFiles reports whether any of the skills has a supporting file.
func HaveFiles(skills []*Skill) bool {
	return slices.ContainsFunc(skills, func(s *Skill) bool { return len(s.Supporting) > 0 })
}
