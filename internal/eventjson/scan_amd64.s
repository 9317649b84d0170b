//go:build !purego

#include "go_asm.h"
#include "textflag.h"

// The kernel needs only SSE2, which every amd64 processor has.

#define TEXT_START   DI
#define TEXT_LENGTH  DX
#define OFFSET       SI
#define CHAR         AX
#define IS_NAME      BX
// One bit for each open container, 1 for an object, below a leading 1.
#define CONTAINERS   R8
#define MEMBER       R9
#define MEMBERS_END  R10
// SPECIAL has a bit for each unread quote, backslash, control character and non-ASCII byte in the 64 bytes at WINDOW.
#define WINDOW       R11
#define SPECIAL      R12
#define IS_PLAIN     R13
#define COUNTER      R14

// The value of CONTAINERS directly inside the outermost object.
#define TOP_LEVEL $3

#define LOAD_CHAR \
	CMPQ    OFFSET, TEXT_LENGTH          \
	JGE     unsupported                  \
	MOVBLZX (TEXT_START)(OFFSET*1), CHAR

#define NEXT_CHAR \
	INCQ OFFSET \
	LOAD_CHAR

// TEST_DIGIT sets the flags so that JLS jumps if CHAR is a digit, and JHI if it is not.
#define TEST_DIGIT \
	LEAL -0x30(CHAR), CX \
	CMPL CX, $9

// REFUSE_RANGE jumps to unsupported if CHAR is from first to last.
#define REFUSE_RANGE(first, last) \
	LEAL -first(CHAR), CX  \
	CMPL CX, $(last-first) \
	JLS  unsupported

#define CLEAR_LOWEST_SPECIAL \
	LEAQ -1(SPECIAL), CX \
	ANDQ CX, SPECIAL

#define BROADCAST(bytes, vector) \
	MOVL   bytes, CX          \
	MOVQ   CX, vector         \
	PSHUFD $0, vector, vector

// FIND_PLAIN sets a bit in mask for each of 16 bytes that is not special. Flipping bit 1 turns
// a quote into 0x20 and keeps control characters below it. A non-ASCII byte is negative.
#define FIND_PLAIN(displacement, mask) \
	MOVOU    displacement(TEXT_START)(WINDOW*1), X0 \
	MOVO     X0, X1                                 \
	PXOR     X2, X0                                 \
	PCMPGTB  X3, X0                                 \
	PCMPEQB  X4, X1                                 \
	PANDN    X0, X1                                 \
	PMOVMSKB X1, mask

// func scanCompactObject(b []byte, members []member) (length, memberCount int)
TEXT ·scanCompactObject(SB), NOSPLIT, $0-64
	MOVQ   b_base+0(FP), TEXT_START
	MOVQ   b_len+8(FP), TEXT_LENGTH
	MOVQ   members_base+24(FP), MEMBER
	MOVQ   members_len+32(FP), MEMBERS_END
	IMUL3Q $member__size, MEMBERS_END, MEMBERS_END
	ADDQ   MEMBER, MEMBERS_END
	MOVQ   $0, memberCount+56(FP)
	BROADCAST($0x02020202, X2)
	BROADCAST($0x20202020, X3)
	BROADCAST($0x5c5c5c5c, X4)
	XORL   OFFSET, OFFSET
	XORL   SPECIAL, SPECIAL
	MOVQ   $-64, WINDOW
	MOVL   $1, CONTAINERS

object:
	SHLQ $1, CONTAINERS
	JCS  unsupported
	INCQ CONTAINERS
	NEXT_CHAR
	CMPB CHAR, $'}'
	JEQ  close

name:
	CMPB CHAR, $'"'
	JNE  unsupported
	MOVL $1, IS_NAME
	CMPQ CONTAINERS, TOP_LEVEL
	JNE  string
	CMPQ MEMBER, MEMBERS_END
	JEQ  unsupported
	MOVQ OFFSET, member_nameStart(MEMBER)

string:
	// The opening quote is the lowest bit of SPECIAL, unless it is past the window and no bit is left.
	MOVL $1, IS_PLAIN
	INCQ OFFSET
	CLEAR_LOWEST_SPECIAL

findSpecial:
	TESTQ SPECIAL, SPECIAL
	JEQ   nextWindow

	// A processor without TZCNT executes it as BSF, which has the same result for a nonzero value.
	TZCNTQ  SPECIAL, OFFSET
	ADDQ    WINDOW, OFFSET
	CLEAR_LOWEST_SPECIAL
	MOVBLZX (TEXT_START)(OFFSET*1), CHAR
	CMPB    CHAR, $'"'
	JNE     special
	NEXT_CHAR
	TESTL   IS_NAME, IS_NAME
	JEQ     afterValue

	CMPB CHAR, $':'
	JNE  unsupported
	CMPQ CONTAINERS, TOP_LEVEL
	JNE  nextValue
	MOVQ OFFSET, member_nameEnd(MEMBER)
	LEAQ 1(OFFSET), CX
	MOVQ CX, member_valueStart(MEMBER)
	MOVB IS_PLAIN, member_isPlainName(MEMBER)

nextValue:
	NEXT_CHAR

value:
	XORL IS_NAME, IS_NAME
	CMPB CHAR, $'"'
	JEQ  string
	CMPB CHAR, $'{'
	JEQ  object
	CMPB CHAR, $'9'
	JLS  number
	CMPB CHAR, $'['
	JNE  literal
	SHLQ $1, CONTAINERS
	JCS  unsupported
	NEXT_CHAR
	CMPB CHAR, $']'
	JNE  value

close:
	INCQ OFFSET
	SHRQ $1, CONTAINERS
	CMPQ CONTAINERS, $1
	JEQ  done

endNonString:
	LOAD_CHAR

afterNonString:
	XORL IS_PLAIN, IS_PLAIN

afterValue:
	CMPQ CONTAINERS, TOP_LEVEL
	JNE  separator
	MOVQ OFFSET, member_valueEnd(MEMBER)
	MOVB IS_PLAIN, member_isPlainValue(MEMBER)
	ADDQ $member__size, MEMBER
	INCQ memberCount+56(FP)

separator:
	TESTB $1, CONTAINERS
	JEQ   arraySeparator
	CMPB  CHAR, $'}'
	JEQ   close
	CMPB  CHAR, $','
	JNE   unsupported
	NEXT_CHAR
	JMP   name

arraySeparator:
	CMPB CHAR, $','
	JEQ  nextValue
	CMPB CHAR, $']'
	JEQ  close
	JMP  unsupported

nextWindow:
	ADDQ    $64, WINDOW
	CMPQ    OFFSET, WINDOW
	CMOVQLT WINDOW, OFFSET
	CMPQ    OFFSET, TEXT_LENGTH
	JGE     unsupported

	// The last window ends with the text, and overlaps the one before it.
	LEAQ    -64(TEXT_LENGTH), CX
	CMPQ    CX, WINDOW
	CMOVQLT CX, WINDOW
	FIND_PLAIN(0, SPECIAL)
	FIND_PLAIN(16, CX)
	SHLQ    $16, CX
	ORQ     CX, SPECIAL
	FIND_PLAIN(32, CX)
	SHLQ    $32, CX
	ORQ     CX, SPECIAL
	FIND_PLAIN(48, CX)
	SHLQ    $48, CX
	ORQ     CX, SPECIAL
	NOTQ    SPECIAL

clearBeforeOffset:
	MOVQ OFFSET, CX
	SUBQ WINDOW, CX
	CMPQ CX, $64
	JGE  nextWindow
	MOVQ $-1, CHAR
	SHLQ CX, CHAR
	ANDQ CHAR, SPECIAL
	JMP  findSpecial

special:
	XORL IS_PLAIN, IS_PLAIN
	CMPB CHAR, $0x5c
	JEQ  escape

multiByte:
	// The first two bytes exclude control characters, overlong forms, surrogates and code points above U+10FFFF.
	MOVL CHAR, COUNTER
	NEXT_CHAR
	MOVL COUNTER, CX
	SHLL $8, CX
	ORL  CX, CHAR
	REFUSE_RANGE(0x0000, 0xc1ff)
	REFUSE_RANGE(0xe000, 0xe09f)
	REFUSE_RANGE(0xeda0, 0xedff)
	REFUSE_RANGE(0xf000, 0xf08f)
	REFUSE_RANGE(0xf490, 0xffff)

continuationByte:
	// The first byte has a 1 after its top bit for each continuation byte.
	ANDL  $0xc0, CHAR
	CMPL  CHAR, $0x80
	JNE   unsupported
	NEXT_CHAR
	SHLL  $1, COUNTER
	TESTB $0x40, COUNTER
	JNE   continuationByte
	CMPB  CHAR, $0x80
	JCC   multiByte
	JMP   clearBeforeOffset

escape:
	NEXT_CHAR
	CMPB CHAR, $'"'
	JEQ  endEscape
	CMPB CHAR, $'/'
	JEQ  endEscape
	CMPB CHAR, $0x5c
	JEQ  endEscape
	CMPB CHAR, $'n'
	JEQ  endEscape
	CMPB CHAR, $'t'
	JEQ  endEscape
	CMPB CHAR, $'r'
	JEQ  endEscape
	CMPB CHAR, $'b'
	JEQ  endEscape
	CMPB CHAR, $'f'
	JEQ  endEscape
	CMPB CHAR, $'u'
	JNE  unsupported
	MOVL $4, COUNTER

hexDigit:
	NEXT_CHAR
	TEST_DIGIT
	JLS  afterHexDigit
	ORL  $0x20, CHAR
	SUBL $'a', CHAR
	CMPL CHAR, $5
	JHI  unsupported

afterHexDigit:
	DECL COUNTER
	JNE  hexDigit

endEscape:
	INCQ OFFSET
	JMP  clearBeforeOffset

literal:
	// The shortest literal and the bracket after it have five bytes.
	ADDQ $4, OFFSET
	LOAD_CHAR
	MOVL -4(TEXT_START)(OFFSET*1), CX
	CMPL CX, $0x65757274 // true
	JEQ  afterNonString
	CMPL CX, $0x6c6c756e // null
	JEQ  afterNonString
	CMPL CX, $0x736c6166 // fals
	JNE  unsupported
	CMPB CHAR, $'e'
	JNE  unsupported
	INCQ OFFSET
	JMP  endNonString

number:
	CMPB CHAR, $'-'
	JNE  integer
	NEXT_CHAR

integer:
	TEST_DIGIT
	JHI  unsupported
	CMPB CHAR, $'0'
	JNE  integerDigit
	NEXT_CHAR
	JMP  fraction

integerDigit:
	NEXT_CHAR
	TEST_DIGIT
	JLS integerDigit

fraction:
	CMPB CHAR, $'.'
	JNE  exponent
	NEXT_CHAR
	TEST_DIGIT
	JHI  unsupported

fractionDigit:
	NEXT_CHAR
	TEST_DIGIT
	JLS fractionDigit

exponent:
	MOVL CHAR, CX
	ORL  $0x20, CX
	CMPL CX, $'e'
	JNE  afterNonString
	NEXT_CHAR
	CMPB CHAR, $'+'
	JEQ  exponentSign
	CMPB CHAR, $'-'
	JNE  firstExponentDigit

exponentSign:
	NEXT_CHAR

firstExponentDigit:
	TEST_DIGIT
	JHI unsupported

exponentDigit:
	NEXT_CHAR
	TEST_DIGIT
	JLS exponentDigit
	JMP afterNonString

done:
	MOVQ OFFSET, length+48(FP)
	RET

unsupported:
	MOVQ $0, length+48(FP)
	RET
