package resource

// syntax matches ids by table, since every data request has its names checked.
type syntax struct {
	// pattern is the same rule as the service prints it.
	pattern             string
	first, middle, last byteSet
}

type byteSet [256]bool

const (
	lower  = "abcdefghijklmnopqrstuvwxyz"
	digits = "0123456789"
	word   = lower + "ABCDEFGHIJKLMNOPQRSTUVWXYZ" + digits + "_"
)

var (
	instanceSyntax = &syntax{`[a-z][a-z0-9\-]+[a-z0-9]`, setOf(lower), setOf(lower + digits + "-"), setOf(lower + digits)}
	clusterSyntax  = &syntax{`[a-z][-a-z0-9]*`, setOf(lower), setOf(lower + digits + "-"), setOf(lower + digits + "-")}
	tableSyntax    = &syntax{`[_a-zA-Z0-9][-_.a-zA-Z0-9]*`, setOf(word), setOf(word + "-."), setOf(word + "-.")}
	familySyntax   = &syntax{`[-_.a-zA-Z0-9]+`, setOf(word + "-."), setOf(word + "-."), setOf(word + "-.")}
)

func setOf(members string) (set byteSet) {
	for i := range len(members) {
		set[members[i]] = true
	}
	return set
}

// matches takes an id that is not empty.
func (s *syntax) matches(id string) bool {
	for i := 1; i < len(id)-1; i++ {
		if !s.middle[id[i]] {
			return false
		}
	}
	return s.first[id[0]] && s.last[id[len(id)-1]]
}
