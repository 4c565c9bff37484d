package main

import (
	"context"
	"crypto/x509"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/tepuidb/tepui/coord/access"
	"github.com/tepuidb/tepui/server/credentials"
)

const (
	defaultCredentialsDir = "./tepui-credentials"
	authorityFolder       = "authority"
)

func runCredentials(ctx context.Context, args []string) error {
	return dispatch(ctx, "tepui credentials", "Makes certificates. It works on files, and calls no server.", []command{
		{"init", "make an authority, and certificates for nodes and an administrator", runCredentialsInit},
		{"node", "make the certificate of another node", runCredentialsNode},
		{"client", "make the certificate of a client", runCredentialsClient},
		{"list", "list the certificates that the authority has made", runCredentialsList},
	}, args)
}

// issuer is the flags of a command that makes certificates, and its authority.
type issuer struct {
	*flags
	*credentials.Authority
	dir      string
	lifetime time.Duration
	// hosts are in the certificate of each node, beside its own.
	hosts []string
}

func newIssuer(name, operands, about string) *issuer {
	f := &issuer{flags: newFlags("credentials "+name, operands, about)}
	f.StringVar(&f.dir, "dir", defaultCredentialsDir, "the `directory` that has a folder for the authority, and one for each certificate")
	return f
}

func (f *issuer) addLifetime() {
	f.lifetime = credentials.DefaultLifetime
	f.lifetimeVar(&f.lifetime, "how long a certificate is valid: a `duration` such as 90d (default 730d)")
}

func (f *issuer) hostsVar(hosts *[]string, name, usage string) {
	f.Func(name, usage, func(list string) error {
		for host := range strings.SplitSeq(list, ",") {
			if err := credentials.CheckHost(host); err != nil {
				return err
			}
			*hosts = append(*hosts, host)
		}
		return nil
	})
}

func (f *issuer) addNodeFlags() {
	f.addLifetime()
	f.hostsVar(&f.hosts, "also", "more `hosts` by which clients reach a node, such as a load balancer, with commas between")
}

func (f *issuer) open(args []string) (operands []string, err error) {
	if operands, err = f.parse(args); err == nil {
		f.Authority, err = credentials.OpenAuthority(filepath.Join(f.dir, authorityFolder))
	}
	return operands, err
}

// issue makes a certificate in a folder whose name suits any system.
func (f *issuer) issue(name string, sign func(dir string) (*x509.Certificate, error)) error {
	dir := filepath.Join(f.dir, strings.Map(func(r rune) rune {
		if strings.ContainsRune(`/\:*?"<>|`, r) {
			return '-'
		}
		return r
	}, name))
	cert, err := sign(dir)
	if err == nil {
		fmt.Printf("%s: %s, serial %s, valid until %s\n", dir, cert.Subject.CommonName, access.Serial(cert), cert.NotAfter.Format(time.DateOnly))
	}
	return err
}

func (f *issuer) node(host string) error {
	return f.issue("node-"+host, func(dir string) (*x509.Certificate, error) {
		return f.IssueNode(dir, append([]string{host}, f.hosts...), f.lifetime)
	})
}

func (f *issuer) client(member string, administrator bool) error {
	return f.issue(strings.TrimPrefix(member, "user:"), func(dir string) (*x509.Certificate, error) {
		return f.IssueClient(dir, member, administrator, f.lifetime)
	})
}

func runCredentialsInit(_ context.Context, args []string) (err error) {
	f := newIssuer("init", "", "Makes an authority, a folder for each node, and the folder \"admin\", whose holder has every right.\n"+
		"Give a folder to a node or a command as --credentials. No node needs the authority's folder.")
	f.addNodeFlags()
	var nodes []string
	f.hostsVar(&nodes, "nodes", "the `hosts` by which clients reach each node, with commas between (default localhost)")
	if _, err := f.parse(args); err != nil {
		return err
	}
	if f.Authority, err = credentials.NewAuthority(filepath.Join(f.dir, authorityFolder)); err != nil {
		return err
	}
	if nodes == nil {
		nodes = []string{"localhost"}
	}
	for _, host := range slices.Compact(slices.Sorted(slices.Values(nodes))) {
		if err := f.node(host); err != nil {
			return err
		}
	}
	return f.client("admin", true)
}

func runCredentialsNode(_ context.Context, args []string) error {
	f := newIssuer("node", "HOST", "Makes the folder of a node that clients reach by the name or IP address HOST.")
	f.addNodeFlags()
	operands, err := f.open(args)
	if err != nil {
		return err
	}
	return f.node(operands[0])
}

func runCredentialsClient(_ context.Context, args []string) error {
	f := newIssuer("client", "MEMBER", "Makes the folder of a client. "+aboutMembers+"\nIt has the roles that \"tepui access grant\" or IAM policies give that member.")
	f.addLifetime()
	administrator := f.Bool("admin", false, "give the certificate every right, whatever the policies say")
	operands, err := f.open(args)
	if err != nil {
		return err
	}
	return f.client(operands[0], *administrator)
}

func runCredentialsList(_ context.Context, args []string) error {
	f := newIssuer("list", "", "Lists the certificates that the authority has made, revoked ones too.")
	if _, err := f.open(args); err != nil {
		return err
	}
	issued, err := f.Issued()
	if err != nil {
		return err
	}
	return show(issued, false, func(out io.Writer, issued []*x509.Certificate) {
		fmt.Fprintln(out, "SERIAL\tHOLDER\tRIGHTS\tMADE\tEXPIRES")
		for _, cert := range issued {
			rights := "by policy"
			if access.FromCertificate(cert).Administrator {
				rights = "all"
			}
			fmt.Fprintf(out, "%s\t%s\t%s\t%s\t%s\n", access.Serial(cert), cert.Subject.CommonName, rights,
				cert.NotBefore.Format(time.DateOnly), cert.NotAfter.Format(time.DateOnly))
		}
	})
}
