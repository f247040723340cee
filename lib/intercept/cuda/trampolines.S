/* SPDX-License-Identifier: MIT */
/*
 * A function for each of the driver's, which makes the real call inside the entry.
 *
 * It knows no signature, so the driver must get the registers and the stack just as the program
 * left them. Yet it must return here. So the program's return address moves to the thread's Caller,
 * and a callee-saved register, whose value moves there too, points to that. One place is enough,
 * since a nested call needs nothing done afterwards and simply jumps. Calls and returns stay
 * paired, as shadow stacks demand. The unwind tables give the empty frame eight bytes, because
 * unwinders tell frames apart by their addresses.
 *
 * The layouts of Target and Caller are asserted in trampolines.cpp.
 */
#include "intercept/cuda/trampolines.hpp"

#if HETSCHED_HAS_TRAMPOLINES && defined(__x86_64__)

#define PROPERTY_TYPE 0xc0000002 /* GNU_PROPERTY_X86_FEATURE_1_AND */
#define PROPERTY_BITS 3 /* IBT and SHSTK */

.macro stub target
	endbr64
	lea	\target(%rip), %r11
	jmp	begin_call
	.balign	HETSCHED_STUB_SIZE
.endm

	.text
	.balign	16
	.type	begin_call, %function
begin_call:
	.cfi_startproc
	sub	$200, %rsp
	.cfi_adjust_cfa_offset 200
	mov	%rdi, 0(%rsp)
	mov	%rsi, 8(%rsp)
	mov	%rdx, 16(%rsp)
	mov	%rcx, 24(%rsp)
	mov	%r8, 32(%rsp)
	mov	%r9, 40(%rsp)
	mov	%rax, 48(%rsp)
.irp n, 0, 1, 2, 3, 4, 5, 6, 7
	movaps	%xmm\n, 64 + 16 * \n(%rsp)
.endr
	mov	%r11, %rdi
	mov	%rsp, %rsi
	call	hetsched_route_call
	mov	%rax, %r11
	mov	%rdx, %r10
	mov	0(%rsp), %rdi
	mov	8(%rsp), %rsi
	mov	16(%rsp), %rdx
	mov	24(%rsp), %rcx
	mov	32(%rsp), %r8
	mov	40(%rsp), %r9
	mov	48(%rsp), %rax
.irp n, 0, 1, 2, 3, 4, 5, 6, 7
	movaps	64 + 16 * \n(%rsp), %xmm\n
.endr
	add	$200, %rsp
	.cfi_adjust_cfa_offset -200
	test	%r11, %r11
	jz	1f
	test	%r10, %r10
	jnz	outermost_call
	jmp	*%r11
1:	mov	%r10d, %eax
	ret
	.cfi_endproc
	.size	begin_call, . - begin_call

	.balign	16
	.type	outermost_call, %function
outermost_call:
	.cfi_startproc
	.cfi_personality 0x1b, hetsched_unwind_call
	popq	0(%r10)
	.cfi_escape 0x16, 7, 2, 0x77, 0		/* rsp is unchanged */
	.cfi_escape 0x10, 16, 2, 0x7a, 0	/* the return address is at 0(%r10) */
	mov	%rbx, 8(%r10)
	mov	%r10, %rbx
	.cfi_escape 0x10, 16, 2, 0x73, 0	/* it is at 0(%rbx) */
	.cfi_escape 0x10, 3, 2, 0x73, 8		/* rbx is at 8(%rbx) */
	call	*%r11
	pushq	0(%rbx)
	.cfi_restore %rsp
	.cfi_offset 16, -8
	mov	%rbx, %r10
	mov	8(%r10), %rbx
	.cfi_restore %rbx
	movb	$0, 16(%r10)			/* Caller::leave() */
	ret
	.cfi_endproc
	.size	outermost_call, . - outermost_call

#elif HETSCHED_HAS_TRAMPOLINES && defined(__aarch64__)

#define PROPERTY_TYPE 0xc0000000 /* GNU_PROPERTY_AARCH64_FEATURE_1_AND */
#define PROPERTY_BITS 5 /* BTI and GCS */

.macro stub target
	hint	34				/* bti c */
	adrp	x16, \target
	add	x16, x16, :lo12:\target
	b	begin_call
.endm

	.text
	.balign	16
	.type	begin_call, %function
begin_call:
	.cfi_startproc
	stp	x29, x30, [sp, #-224]!
	.cfi_def_cfa_offset 224
	.cfi_offset x29, -224
	.cfi_offset x30, -216
	mov	x29, sp
	stp	x0, x1, [sp, #16]
	stp	x2, x3, [sp, #32]
	stp	x4, x5, [sp, #48]
	stp	x6, x7, [sp, #64]
	str	x8, [sp, #80]
	stp	q0, q1, [sp, #96]
	stp	q2, q3, [sp, #128]
	stp	q4, q5, [sp, #160]
	stp	q6, q7, [sp, #192]
	mov	x0, x16
	add	x1, sp, #16
	bl	hetsched_route_call
	mov	x16, x0
	mov	x17, x1
	ldp	x0, x1, [sp, #16]
	ldp	x2, x3, [sp, #32]
	ldp	x4, x5, [sp, #48]
	ldp	x6, x7, [sp, #64]
	ldr	x8, [sp, #80]
	ldp	q0, q1, [sp, #96]
	ldp	q2, q3, [sp, #128]
	ldp	q4, q5, [sp, #160]
	ldp	q6, q7, [sp, #192]
	ldp	x29, x30, [sp], #224
	.cfi_def_cfa_offset 0
	.cfi_restore x29
	.cfi_restore x30
	cbz	x16, 1f
	cbnz	x17, outermost_call
	br	x16
1:	mov	w0, w17
	ret
	.cfi_endproc
	.size	begin_call, . - begin_call

	.balign	16
	.type	outermost_call, %function
outermost_call:
	.cfi_startproc
	.cfi_personality 0x1b, hetsched_unwind_call
	.cfi_def_cfa_offset 8
	.cfi_escape 0x16, 31, 2, 0x8f, 0	/* sp is unchanged */
	stp	x30, x19, [x17]
	mov	x19, x17
	.cfi_escape 0x10, 30, 2, 0x83, 0	/* the return address is at [x19] */
	.cfi_escape 0x10, 19, 2, 0x83, 8	/* x19 is at [x19, #8] */
	blr	x16
	add	x17, x19, #16
	ldp	x30, x19, [x19]
	.cfi_restore x30
	.cfi_restore x19
	stlrb	wzr, [x17]			/* Caller::leave() */
	ret
	.cfi_endproc
	.size	outermost_call, . - outermost_call

#endif

#if HETSCHED_HAS_TRAMPOLINES

/* The symbols are weak, so that a hook of the same name takes the place of a stub. */
.macro entry_point name
	.pushsection .rodata
.Lname_\name:
	.asciz	"\name"
	.popsection
	.pushsection .data
	.balign	8
.Ltarget_\name:
	.quad	.Lname_\name
	.zero	HETSCHED_TARGET_SIZE - 8
	.popsection
	.weak	\name
	.type	\name, %function
	.size	\name, HETSCHED_STUB_SIZE
\name:
	stub	.Ltarget_\name
.endm

	.balign	HETSCHED_STUB_SIZE
	.cfi_startproc
#define ENTRY_POINT(name) entry_point name
#include "intercept/cuda/entry_points.inc"

	.globl	hetsched_pool_stubs
	.hidden	hetsched_pool_stubs
	.hidden	hetsched_pool_targets
	.type	hetsched_pool_stubs, %function
hetsched_pool_stubs:
	.set	.Loffset, 0
.rept HETSCHED_POOL_SIZE
	stub	hetsched_pool_targets+.Loffset
	.set	.Loffset, .Loffset + HETSCHED_TARGET_SIZE
.endr
	.size	hetsched_pool_stubs, . - hetsched_pool_stubs
	.cfi_endproc

	.section .note.gnu.property, "a"
	.balign	8
	.long	4, 16, 5 /* NT_GNU_PROPERTY_TYPE_0 */
	.asciz	"GNU"
	.long	PROPERTY_TYPE, 4, PROPERTY_BITS, 0

#endif

	.section .note.GNU-stack, "", %progbits
