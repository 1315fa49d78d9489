package kube

import (
	"slices"
	"strings"
	"sync"
)

// Store holds objects that never change once stored. It is the embedded plane's database, and the
// world's mirror of a real one. The zero value is empty and ready.
type Store struct {
	mu     sync.Mutex
	tables map[*Kind]*table
}

type key struct{ namespace, name string }

type table struct {
	keys    []key    // of the objects
	objects []Object // by namespace and name
	typed   any      // objects as a []T, until the next change
}

// Cache makes a Store a View.
func (s *Store) Cache() *Store { return s }

func (s *Store) table(k *Kind) *table {
	if t := s.tables[k]; t != nil {
		return t
	}
	if s.tables == nil {
		s.tables = map[*Kind]*table{}
	}
	s.tables[k] = &table{}
	return s.tables[k]
}

func (t *table) find(namespace, name string) (int, bool) {
	return slices.BinarySearchFunc(t.keys, key{namespace, name}, func(a, b key) int {
		if a.namespace != b.namespace {
			return strings.Compare(a.namespace, b.namespace)
		}
		return strings.Compare(a.name, b.name)
	})
}

// Get returns nil for an object that does not exist.
func (s *Store) Get(k *Kind, namespace, name string) Object {
	s.mu.Lock()
	defer s.mu.Unlock()
	t := s.table(k)
	if n, found := t.find(namespace, name); found {
		return t.objects[n]
	}
	return nil
}

// All returns every object of a kind, by namespace and name.
func (s *Store) All(k *Kind) []Object {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.table(k).objects)
}

// Put adds or replaces an object.
func (s *Store) Put(k *Kind, o Object) {
	s.mu.Lock()
	defer s.mu.Unlock()
	t := s.table(k)
	t.typed = nil
	if n, found := t.find(o.GetNamespace(), o.GetName()); found {
		t.objects[n] = o
	} else {
		t.keys, t.objects = slices.Insert(t.keys, n, key{o.GetNamespace(), o.GetName()}), slices.Insert(t.objects, n, o)
	}
}

// Remove drops the object with o's name.
func (s *Store) Remove(k *Kind, o Object) {
	s.mu.Lock()
	defer s.mu.Unlock()
	t := s.table(k)
	if n, found := t.find(o.GetNamespace(), o.GetName()); found {
		t.keys, t.objects, t.typed = slices.Delete(t.keys, n, n+1), slices.Delete(t.objects, n, n+1), nil
	}
}
