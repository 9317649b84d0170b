package catalog

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"path"
	"slices"
	"strings"

	"github.com/eventreplay/replay/config"
	"github.com/eventreplay/replay/internal/catalog/summary"
	"github.com/eventreplay/replay/internal/record"
	"github.com/eventreplay/replay/internal/schema"
	"github.com/eventreplay/replay/internal/storeurl"
)

// Source is everything besides an object's bytes that determines its summary.
type Source struct {
	// Config has the run's resolved mapping. Each of its fields counts as a parse option, unless newKeyer clears it.
	Config        config.SourceConfig
	RulesVersion  record.RulesVersion
	MaxEventBytes int
}

// entryKey is the hash of a [Source], and of an object's location and version. One half identifies the entry and the
// other encrypts it, so an entry reveals nothing to a reader who cannot list its object.
type entryKey [sha256.Size]byte

// entryID is the stored half of an [entryKey].
type entryID [sha256.Size / 2]byte

func (k *entryKey) getID() entryID { return entryID(k[:]) }

func (k *entryKey) newCipher() cipher.AEAD {
	block, _ := aes.NewCipher(k[len(entryID{}):])  // the length is that of AES-128
	aead, _ := cipher.NewGCMWithRandomNonce(block) // block is from package aes
	return aead
}

// keyer derives the keys and pack names of one source.
type keyer struct {
	sourceDigest [sha256.Size]byte
	// root is the directory of a local source, and otherwise "".
	root string
}

func newKeyer(source Source) *keyer {
	k := new(keyer)
	location := source.Config.Source.Location()
	options := source.Config
	options.Source = config.Source{}
	options.GlobPattern = ""
	options.Scopes = config.Scopes{}
	if location.Kind == storeurl.Dir {
		k.root = location.Bucket
	}
	// The root of a local source depends on the glob, and only writeKeyByPath reads a key relative to it.
	if location.Kind == storeurl.Dir && len(options.WriteKeyByPath) == 0 {
		location.Bucket = ""
	}
	k.sourceDigest = sha256.Sum256(schema.Encode([]any{
		packVersion, summary.EncodingVersion, source.RulesVersion, source.MaxEventBytes, options,
		location.Kind, location.Endpoint, location.Account, location.Bucket,
	}))
	return k
}

// locate returns the path of a local object, or the key of any other.
func (k *keyer) locate(object *schema.Object) string {
	if k.root == "" {
		return object.Key
	}
	return path.Join(k.root, object.Key)
}

// isCacheable is false for an object that a run does not read in full, or whose changes cannot be detected.
func isCacheable(object *schema.Object) bool {
	isReadable := !object.Skip && !object.Cold && !object.Special
	return isReadable && object.Size > 0 && object.Start == 0 && object.Version != ""
}

// identify returns the current key of object, and its stamp if it is a local file. ok is false if the object can have no entry.
func (k *keyer) identify(object *schema.Object) (key entryKey, stamp fileStamp, ok bool) {
	if !isCacheable(object) {
		return key, stamp, false
	}
	location := k.locate(object)
	if k.root != "" {
		stamp, ok = readFileStamp(location)
		if !ok {
			return key, stamp, false
		}
	}
	data := append(make([]byte, 0, 512), k.sourceDigest[:]...)
	for _, number := range [...]int64{object.Size, int64(stamp.inode), stamp.modifiedAt, stamp.changedAt, int64(len(location))} {
		data = binary.LittleEndian.AppendUint64(data, uint64(number))
	}
	data = append(data, location...)
	data = append(data, object.Version...)
	return sha256.Sum256(data), stamp, true
}

const nameHashBytes = 8

// formatSourceName returns the start of the name of each of the source's packs.
func (k *keyer) formatSourceName() string {
	hash := sha256.Sum256(k.sourceDigest[:])
	return hex.EncodeToString(hash[:nameHashBytes]) + "-"
}

// formatPrefixName returns the part of a pack's name that follows formatSourceName. It identifies the prefix that
// all the pack's objects have, so that a lookup opens no pack of another prefix.
func (k *keyer) formatPrefixName(prefix string) string {
	hash := sha256.Sum256(slices.Concat(k.sourceDigest[:], []byte(prefix)))
	return hex.EncodeToString(hash[:nameHashBytes])
}

// getParentPrefix returns the longest proper prefix of location that is empty or ends in a slash.
func getParentPrefix(location string) string {
	return location[:strings.LastIndexByte(strings.TrimSuffix(location, "/"), '/')+1]
}
