#pragma once

// Marks a function that is compiled for CPUs with that feature too.
// The loader picks a clone before ThreadSanitizer has started, which crashes it.
#ifdef __has_feature
#if __has_feature(thread_sanitizer)
#define STALLMAP_NO_CLONES
#endif
#endif
#if defined(__x86_64__) && !defined(__SANITIZE_THREAD__) && !defined(STALLMAP_NO_CLONES)
#define STALLMAP_FOR_EACH_CPU(feature) __attribute__((target_clones(feature, "default")))
#else
#define STALLMAP_FOR_EACH_CPU(feature)
#endif
