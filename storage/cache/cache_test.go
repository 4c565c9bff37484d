package cache

import "testing"

func TestRowsOfClosedFilesGoAndOthersStay(t *testing.T) {
	const files, rows = 20, 50
	c, item := New(8<<20), make([]byte, 100)
	fileBytes := rows * uint64(Weight(item))
	for key := range uint64(files * rows) {
		c.Rows.Put(Key{key / rows, key % rows}, item)
	}
	for file := range uint64(files - 1) {
		c.ForgetRows(file, fileBytes)
		if open := (files - 1 - file) * fileBytes; c.Rows.Bytes() > open*4/3 {
			t.Fatalf("%d bytes are kept for %d of open files", c.Rows.Bytes(), open)
		}
	}
	for row := range uint64(rows) {
		if _, ok := c.Rows.Get(Key{files - 1, row}); !ok {
			t.Fatalf("row %d of the open file is gone", row)
		}
	}
}
