package credentials

import (
	"cmp"
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"time"

	"github.com/tepuidb/tepui/coord/access"
)

// The lifetimes of certificates.
const (
	DefaultLifetime   = 2 * 365 * 24 * time.Hour
	authorityLifetime = 10 * 365 * 24 * time.Hour
	// clockSkew lets a machine whose clock is behind accept a new certificate.
	clockSkew = time.Hour
)

// An authority's directory has these beside ca.crt.
const (
	authorityKeyFile = "ca.key"
	// issuedFolder has a copy of each certificate, so that a lost one can be revoked.
	issuedFolder = "issued"
)

// Authority signs a cluster's certificates.
type Authority struct {
	dir  string
	cert *x509.Certificate
	key  crypto.PrivateKey
	// trusted is its ca.crt: its own certificate, then any others to trust.
	trusted []byte
}

// NewAuthority makes an authority in a new directory.
func NewAuthority(dir string) (*Authority, error) {
	cert, key, err := new(Authority).sign(&x509.Certificate{
		// Two authorities of one name confuse some clients during a rotation.
		Subject: pkix.Name{CommonName: "Tepui authority " + rand.Text()[:8]},
		IsCA:    true, MaxPathLenZero: true, KeyUsage: x509.KeyUsageCertSign,
	}, authorityLifetime)
	if err == nil {
		err = writeDirectory(dir, map[string][]byte{authorityFile: encodeCertificate(cert.Raw), authorityKeyFile: key})
	}
	if err != nil {
		return nil, err
	}
	return OpenAuthority(dir)
}

// OpenAuthority reads the directory of an authority.
func OpenAuthority(dir string) (*Authority, error) {
	trusted, certErr := readFile(filepath.Join(dir, authorityFile), false)
	key, keyErr := readFile(filepath.Join(dir, authorityKeyFile), true)
	if err := cmp.Or(certErr, keyErr); errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf(`%s holds no authority; "tepui credentials init" makes one`, dir)
	} else if err != nil {
		return nil, err
	}
	pair, err := parsePair(trusted, key)
	if err != nil {
		return nil, fmt.Errorf("the authority in %s: %w", dir, err)
	}
	return &Authority{dir: dir, cert: pair.Leaf, key: pair.PrivateKey, trusted: trusted}, nil
}

var hostPattern = regexp.MustCompile(`^(\*\.)?[a-zA-Z0-9_]([-_a-zA-Z0-9]*\.)*[-_a-zA-Z0-9]*$`)

// CheckHost checks a name by which clients reach a node.
func CheckHost(host string) error {
	if net.ParseIP(host) == nil && (!hostPattern.MatchString(host) || len(host) > 253) {
		return fmt.Errorf("%q must be a host name or an IP address, without a port", host)
	}
	return nil
}

// IssueNode makes the new directory of a node that clients reach by these names
// or addresses, or on loopback.
func (a *Authority) IssueNode(dir string, hosts []string, lifetime time.Duration) (*x509.Certificate, error) {
	template := &x509.Certificate{
		Subject:     pkix.Name{CommonName: "node:" + filepath.Base(dir)},
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
	}
	hosts = slices.Concat(hosts, []string{access.NodeName, "localhost", "127.0.0.1", "::1"})
	for _, host := range slices.Compact(slices.Sorted(slices.Values(hosts))) {
		if err := CheckHost(host); err != nil {
			return nil, err
		} else if ip := net.ParseIP(host); ip != nil {
			template.IPAddresses = append(template.IPAddresses, ip)
		} else {
			template.DNSNames = append(template.DNSNames, host)
		}
	}
	return a.issue(dir, template, lifetime)
}

// IssueClient makes the new directory of a client. An administrator has every
// right; any other has what policies give its member.
func (a *Authority) IssueClient(dir, member string, administrator bool, lifetime time.Duration) (*x509.Certificate, error) {
	member, err := access.ParseMember(member)
	if err != nil {
		return nil, err
	}
	template := &x509.Certificate{Subject: pkix.Name{CommonName: member}, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}}
	if administrator {
		template.Subject.OrganizationalUnit = []string{access.AdministratorUnit}
	}
	return a.issue(dir, template, lifetime)
}

func (a *Authority) issue(dir string, template *x509.Certificate, lifetime time.Duration) (*x509.Certificate, error) {
	template.KeyUsage = x509.KeyUsageDigitalSignature
	cert, key, err := a.sign(template, lifetime)
	if err != nil {
		return nil, err
	}
	text, issued := encodeCertificate(cert.Raw), filepath.Join(a.dir, issuedFolder)
	if err := writeDirectory(dir, map[string][]byte{authorityFile: a.trusted, certificateFile: text, keyFile: key}); err != nil {
		return nil, err
	}
	return cert, cmp.Or(os.MkdirAll(issued, 0o700), os.WriteFile(filepath.Join(issued, access.Serial(cert)+".crt"), text, 0o600))
}

// sign makes a key and its certificate. An empty Authority has that sign itself.
func (a *Authority) sign(template *x509.Certificate, lifetime time.Duration) (cert *x509.Certificate, keyPEM []byte, err error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, nil, err
	}
	template.NotBefore, template.NotAfter, template.BasicConstraintsValid = time.Now().Add(-clockSkew), time.Now().Add(lifetime), true
	parent, signer := a.cert, a.key
	if parent == nil {
		parent, signer = template, key
	} else if template.NotAfter.After(parent.NotAfter) {
		template.NotAfter = parent.NotAfter
	}
	der, certErr := x509.CreateCertificate(rand.Reader, template, parent, key.Public(), signer)
	keyDER, keyErr := x509.MarshalPKCS8PrivateKey(key)
	if err := cmp.Or(certErr, keyErr); err != nil {
		return nil, nil, err
	}
	cert, err = x509.ParseCertificate(der)
	return cert, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER}), err
}

// Issued lists the certificates that the authority has signed, oldest first.
func (a *Authority) Issued() (list []*x509.Certificate, err error) {
	dir := filepath.Join(a.dir, issuedFolder)
	entries, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	for _, entry := range entries {
		path := filepath.Join(dir, entry.Name())
		if filepath.Ext(path) != ".crt" {
			continue
		}
		data, err := readFile(path, false)
		if err != nil {
			return nil, err
		}
		certs, err := parseCertificates(data)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		list = append(list, certs...)
	}
	slices.SortFunc(list, func(a, b *x509.Certificate) int {
		return cmp.Or(a.NotBefore.Compare(b.NotBefore), cmp.Compare(a.Subject.CommonName, b.Subject.CommonName))
	})
	return list, nil
}

func encodeCertificate(der []byte) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})
}

// writeDirectory never replaces a key.
func writeDirectory(dir string, contents map[string][]byte) error {
	if err := cmp.Or(os.MkdirAll(filepath.Dir(dir), 0o700), os.Mkdir(dir, 0o700)); errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("%s exists already; move it away, or choose another directory", dir)
	} else if err != nil {
		return err
	}
	for name, data := range contents {
		if err := os.WriteFile(filepath.Join(dir, name), data, 0o600); err != nil {
			return err
		}
	}
	return nil
}
