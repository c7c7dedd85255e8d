package bus

import (
	"maps"
	"slices"
	"sync"
)

// registry makes one value for each key, on first use.
type registry[K comparable, V any] struct {
	mu     sync.Mutex
	values map[K]V
}

func (r *registry[K, V]) get(key K, create func() V) V {
	r.mu.Lock()
	defer r.mu.Unlock()
	value, ok := r.values[key]
	if !ok {
		if r.values == nil {
			r.values = map[K]V{}
		}
		value = create()
		r.values[key] = value
	}
	return value
}

func (r *registry[K, V]) all() []V {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Collect(maps.Values(r.values))
}
