/* Telling AddressSanitizer about memory that we hand out ourselves. Without it, these do nothing.
 */
#ifndef NPU_BASE_SANITIZER_H
#define NPU_BASE_SANITIZER_H

#if defined(__SANITIZE_ADDRESS__)
#define NPU_HAS_ASAN 1
#elif defined(__has_feature)
#if __has_feature(address_sanitizer)
#define NPU_HAS_ASAN 1
#endif
#endif

/* ThreadSanitizer too keeps a shadow of all memory. */
#if defined(NPU_HAS_ASAN) || defined(__SANITIZE_THREAD__)
#define NPU_HAS_SHADOW 1
#elif defined(__has_feature)
#define NPU_HAS_SHADOW __has_feature(thread_sanitizer)
#else
#define NPU_HAS_SHADOW 0
#endif

#ifdef NPU_HAS_ASAN
#include <sanitizer/asan_interface.h>
#define NPU_FORBID_BYTES(start, size) __asan_poison_memory_region(start, size)
#define NPU_ALLOW_BYTES(start, size) __asan_unpoison_memory_region(start, size)
#else
#define NPU_HAS_ASAN 0
#define NPU_FORBID_BYTES(start, size) ((void)(start), (void)(size))
#define NPU_ALLOW_BYTES(start, size) ((void)(start), (void)(size))
#endif

#endif
