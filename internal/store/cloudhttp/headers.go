package cloudhttp

import (
	"crypto/md5"
	"fmt"
	"io"
	"math"
	"strconv"
	"strings"
)

// FormatRange returns the Range header that requests the bytes [offset, end), or all bytes from offset if end is 0.
func FormatRange(offset, end int64) string {
	if end == 0 {
		return fmt.Sprintf("bytes=%d-", offset)
	}
	return fmt.Sprintf("bytes=%d-%d", offset, end-1)
}

// ParseContentRange returns the offset of a response's first byte, and the size of the whole object or -1.
func ParseContentRange(contentRange string, contentLength *int64) (start, size int64) {
	if contentRange == "" {
		if contentLength == nil {
			return 0, -1
		}
		return 0, *contentLength
	}
	byteRange, total, _ := strings.Cut(strings.TrimPrefix(contentRange, "bytes "), "/")
	first, _, _ := strings.Cut(byteRange, "-")
	start, err := strconv.ParseInt(first, 10, 64)
	if err != nil {
		return math.MaxInt64, -1 // This exceeds every requested offset, so the reader rejects the range.
	}
	size, err = strconv.ParseInt(total, 10, 64)
	if err != nil {
		return start, -1
	}
	return start, size
}

// ComputeMD5 returns the digest of body, and leaves its read offset unchanged.
func ComputeMD5(body *io.SectionReader) ([]byte, error) {
	digest := md5.New()
	_, err := io.Copy(digest, io.NewSectionReader(body, 0, body.Size()))
	return digest.Sum(nil), err
}

// UnquoteETag removes the quotes, which listings and headers use inconsistently. It copies, because an unquoted
// MD5 fits a smaller size class, which matters in a listing of a million objects.
func UnquoteETag(etag string) string { return strings.Clone(strings.Trim(etag, `"`)) }

// QuoteETag is the inverse of [UnquoteETag].
func QuoteETag(version string) string { return `"` + version + `"` }
