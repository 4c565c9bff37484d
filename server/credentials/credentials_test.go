package credentials

import (
	"bytes"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tepuidb/tepui/coord/access"
	"github.com/tepuidb/tepui/internal/fuzztest"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// issued makes a node's directory, with a token in it too.
func issued(t testing.TB) (a *Authority, dir string, f files) {
	root := t.TempDir()
	a, dir = must(NewAuthority(filepath.Join(root, "authority"))), filepath.Join(root, "node")
	must(a.IssueNode(dir, []string{"db.example", "10.0.0.1"}, time.Hour))
	token, _ := access.NewToken("user:ada", 0)
	must(0, os.WriteFile(filepath.Join(dir, tokenFile), []byte(token+"\n"), 0o600))
	read := func(name string) []byte { return must(os.ReadFile(filepath.Join(dir, name))) }
	return a, dir, files{read(authorityFile), read(certificateFile), read(keyFile), read(tokenFile)}
}

func wantError(t *testing.T, err error, part string) {
	if t.Helper(); err == nil || !strings.Contains(err.Error(), part) {
		t.Errorf("got %v, want %q", err, part)
	}
}

func errOf(_ any, err error) error { return err }

func TestASecretThatOthersCanReadIsRefused(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows has no such modes")
	}
	a, dir, _ := issued(t)
	for _, path := range []string{filepath.Join(dir, keyFile), filepath.Join(dir, tokenFile)} {
		must(0, os.Chmod(path, 0o640))
		wantError(t, errOf(LoadNode(dir)), "chmod 600 "+path)
		must(0, os.Chmod(path, 0o400))
		must(LoadNode(dir))
	}
	must(0, os.Chmod(filepath.Join(a.dir, authorityKeyFile), 0o604))
	wantError(t, errOf(OpenAuthority(a.dir)), "open to other users")
}

func TestANodeNeedsANodesCertificateFromATrustedAuthority(t *testing.T) {
	a, dir, f := issued(t)
	must(a.IssueClient(dir+"-client", access.NodeName, true, time.Hour))
	wantError(t, errOf(LoadNode(dir+"-client")), "does not hold a node's certificate")
	must(a.IssueNode(dir+"-expired", nil, -time.Minute))
	wantError(t, errOf(LoadNode(dir+"-expired")), "expired")
	wantError(t, errOf(a.IssueNode(dir, nil, time.Hour)), "exists already")
	wantError(t, errOf(a.IssueNode(dir+"-port", []string{"db:8086"}, time.Hour)), "without a port")
	wantError(t, errOf(Load(dir+"-absent")), "there is no ca.crt")

	_, _, other := issued(t)
	must(0, os.WriteFile(filepath.Join(dir, authorityFile), other.authority, 0o600))
	wantError(t, errOf(LoadNode(dir)), "unknown authority")
	// During a rotation both are trusted.
	must(0, os.WriteFile(filepath.Join(dir, authorityFile), slices.Concat(other.authority, f.authority), 0o600))
	must(LoadNode(dir))
}

func TestFilesMayComeFromAnyEditor(t *testing.T) {
	_, _, f := issued(t)
	resaved := func(data []byte) []byte {
		return slices.Concat([]byte(byteOrderMark), bytes.ReplaceAll(data, []byte("\n"), []byte("\r\n")), []byte(" \r\n"))
	}
	twice := slices.Concat(resaved(f.authority), resaved(f.authority))
	if set := must(files{twice, resaved(f.certificate), resaved(f.key), resaved(f.token)}.parse()); set.Token+"\n" != string(f.token) {
		t.Errorf("the token is read as %q", set.Token)
	}
	wantError(t, errOf(files{authority: slices.Concat(f.authority, f.authority[:200])}.parse()), "whole certificates")
	wantError(t, errOf(files{authority: f.authority, certificate: f.certificate}.parse()), "tls.key")
}

func FuzzFiles(f *testing.F) {
	_, _, good := issued(f)
	f.Add(good.authority, good.certificate, good.key, good.token)
	f.Add(slices.Concat(good.authority, good.certificate), []byte{}, good.certificate, []byte("tepui__"))
	f.Fuzz(func(t *testing.T, authority, certificate, key, token []byte) {
		fuzztest.LimitAllocation(t, len(authority)+len(certificate)+len(key)+len(token), 4<<20)
		// One file at a time, or a bad one would hide the next.
		for _, tried := range []files{
			{authority: authority}, {authority: good.authority, certificate: certificate, key: key}, {authority: good.authority, token: token},
		} {
			set, err := tried.parse()
			if err != nil {
				if secret := bytes.TrimSpace(tried.token); bytes.HasPrefix(secret, []byte("tepui_")) && strings.Contains(err.Error(), string(secret)) {
					t.Errorf("the error repeats the token: %v", err)
				}
				continue
			}
			for _, own := range set.certificates {
				access.FromCertificate(own.Leaf)
			}
			if strings.Trim(set.Token, "abcdefghijklmnopqrstuvwxyz234567_") != "" {
				t.Errorf("the token %q would break a header", set.Token)
			}
		}
	})
}
