package main

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tepuidb/tepui/internal/proctest"
)

// jvm runs the classes of HBase, of YCSB and of ./ycsb.
type jvm struct {
	dir     string
	options []string
}

// compileJava takes HBase's version and its launcher from the HBase suites.
func compileJava(ctx context.Context, dir string) (jvm, error) {
	root, err := proctest.ModuleRoot()
	if err != nil {
		return jvm{}, err
	}
	suites, driver := filepath.Join(root, "compat-tests", "hbase"), filepath.Join(root, "bench", "ycsb")
	entries := []string{dir, filepath.Join(suites, "java")}
	for _, project := range []string{suites, driver} {
		list := filepath.Join(dir, filepath.Base(project)+".jars")
		if _, err := output(exec.CommandContext(ctx, "mvn", "--batch-mode", "--quiet", "--file", project, "dependency:build-classpath", "-Dmdep.outputFile="+list)); err != nil {
			return jvm{}, err
		}
		jars, err := os.ReadFile(list)
		if err != nil {
			return jvm{}, err
		}
		entries = append(entries, string(jars))
	}
	classPath := strings.Join(entries, string(os.PathListSeparator))
	if _, err := output(exec.CommandContext(ctx, "javac", "-proc:none", "-d", dir, "-cp", classPath,
		filepath.Join(suites, "java", "Reference.java"), filepath.Join(driver, "Driver.java"), filepath.Join(driver, "Binding.java"))); err != nil {
		return jvm{}, err
	}

	// With a hosts file, HBase's look-up of the machine's name reaches no name server.
	name, err := os.Hostname()
	if err != nil {
		return jvm{}, err
	}
	hosts := filepath.Join(dir, "hosts")
	return jvm{dir, []string{"-cp", classPath, "-Djdk.net.hosts.file=" + hosts, "@" + filepath.Join(suites, "java", "opens.txt")}},
		os.WriteFile(hosts, []byte("127.0.0.1 localhost "+name+"\n"), 0o644)
}

func (j jvm) command(ctx context.Context, args ...string) *exec.Cmd {
	return exec.CommandContext(ctx, "java", slices.Concat(j.options, args)...)
}
