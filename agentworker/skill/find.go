package skill

import (
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
)

// maxDepth bounds the folders below a skills folder or a skill, and so ends a loop of symlinks.
const maxDepth = 4

// IsPath tells an entry of a route's `skills` that is a folder from one that is a name.
func IsPath(entry string) bool {
	return filepath.IsAbs(entry) || strings.HasPrefix(entry, "./") || strings.HasPrefix(entry, "../")
}

// Find returns the folder of the skill with a name: that of its folder, with or without its
// category, or that in its frontmatter. An earlier skills folder wins. Without such a skill it
// returns the names that there are.
func Find(files Files, dirs []string, name string) (folder string, known []string, err error) {
	for _, dir := range dirs {
		folders, err := foldersUnder(files, dir, maxDepth)
		if err != nil {
			return "", nil, err
		}
		for _, folder := range folders {
			if strings.HasSuffix(filepath.ToSlash(folder), "/"+name) {
				return folder, nil, nil
			}
			known = append(known, filepath.Base(folder))
		}
		for _, folder := range folders {
			// A broken skill that nobody asks for is no fault.
			if s, err := readMain(files, folder); err == nil && s.Name == name {
				return folder, nil, nil
			}
		}
	}
	return "", known, nil
}

// foldersUnder lists the folders with a SKILL.md, the shallowest first.
func foldersUnder(files Files, dir string, depth int) (found []string, err error) {
	for level := []string{dir}; depth >= 0; depth-- {
		var below []string
		for _, folder := range level {
			entries, err := files.List(folder)
			if err != nil && folder == dir && !errors.Is(err, fs.ErrNotExist) {
				return nil, err
			}
			if slices.ContainsFunc(entries, func(entry fs.DirEntry) bool { return entry.Name() == mainFile }) {
				found = append(found, folder)
				continue
			}
			for _, entry := range entries {
				if !hidden(entry) && !entry.Type().IsRegular() {
					below = append(below, filepath.Join(folder, entry.Name()))
				}
			}
		}
		level = below
	}
	return found, nil
}
