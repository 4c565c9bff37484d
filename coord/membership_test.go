package coord

import (
	"slices"
	"testing"
)

func wantVoters(t *testing.T, c *Client, want ...string) {
	t.Helper()
	var got []string
	for _, p := range must(c.Members(t.Context()))(t) {
		if !p.Voter {
			t.Fatalf("%s has no vote", p.ID)
		}
		got = append(got, p.ID+"@"+p.Address)
	}
	if slices.Sort(got); !slices.Equal(got, want) {
		t.Fatalf("members are %v, want %v", got, want)
	}
}

func TestGrowFromOneAndReplaceTheFounder(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1)
	founder := c.nodes["n0"]
	publish(t, founder.client, put("/file", "kept"))
	compact(t, founder.client, founder.member)
	founder.kill()
	founder.config.Address = "moved"
	founder = c.start(founder.config)

	admin := c.outsider("admin", "moved")
	s := session(t, admin)
	for _, id := range []string{"n1", "n2"} {
		c.start(MemberConfig{ID: id, Address: id, Dir: t.TempDir()})
		check(t, admin.AddMember(t.Context(), id, id))
		wantFile(t, view(t, c.nodes[id].client), "/file", "kept")
	}
	check(t, admin.AddMember(t.Context(), "n1", "n1"))
	wantVoters(t, admin, "n0@moved", "n1@n1", "n2@n2")

	// The admin's only seed goes, so it must have learnt of the others.
	check(t, admin.RemoveMember(t.Context(), "n0"))
	founder.client.Close()
	founder.kill()
	check(t, admin.RemoveMember(t.Context(), "n0"))
	wantVoters(t, admin, "n1@n1", "n2@n2")

	// Both joined from a snapshot, and must be able to start from it.
	for _, id := range []string{"n1", "n2"} {
		c.nodes[id].kill()
		check(t, Verify(c.nodes[id].config.Dir))
		c.start(c.nodes[id].config)
	}
	must(s.Commit(t.Context(), put("/other", "")))(t)
	wantFile(t, view(t, c.nodes["n2"].client), "/file", "kept")
}

func TestMemberReturnsFarBehindAtANewAddress(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 3)
	leader, followers := c.roles(c.nodes["n0"].client)
	mover := followers[0]
	mover.kill()
	compact(t, leader.client, leader.member, followers[1].member)
	mover.config.Address = "moved"
	mover = c.start(mover.config)
	check(t, mover.client.AddMember(t.Context(), mover.config.ID, "moved"))

	// Now nothing commits without it.
	followers[1].kill()
	must(leader.client.Commit(t.Context(), put("/file", "new")))(t)
	wantFile(t, must(mover.client.Sync(t.Context()))(t), "/file", "new")
}

func TestMemberLeadsFromANewAddress(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 3)
	mover, others := c.roles(c.nodes["n0"].client)
	others[0].kill()
	must(mover.client.Commit(t.Context(), put("/file", "new")))(t)
	others[1].kill()
	mover.kill()

	// Only the mover has the last entry, so only it can be elected.
	mover.config.Address = "moved"
	c.start(mover.config)
	wantFile(t, view(t, c.start(others[0].config).client), "/file", "new")
}

func TestAddingAnotherClustersMemberIsRefused(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1)
	foreigner := c.start(alone(MemberConfig{}))
	publish(t, foreigner.client, put("/file", "theirs"))
	admin := c.nodes["n0"].client
	wantMessage(t, admin.AddMember(t.Context(), "solo", "here"), `no member "solo" that could join`)
	wantVoters(t, admin, "n0@n0")
	wantVoters(t, foreigner.client, "solo@here")
	wantFile(t, view(t, foreigner.client), "/file", "theirs")
}

func TestRemovalThatWouldLoseTheMajorityIsRefused(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 3)
	leader, followers := c.roles(c.nodes["n0"].client)
	followers[0].kill()
	wantMessage(t, leader.client.RemoveMember(t.Context(), followers[1].config.ID), "no majority would answer")
	for _, n := range followers {
		check(t, leader.client.RemoveMember(t.Context(), n.config.ID))
	}
	wantVoters(t, leader.client, leader.config.ID+"@"+leader.config.Address)
}
