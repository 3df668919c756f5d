/* How the macros of <corering.h> work. Include that header instead of this one. */
#ifndef CORERING_MACROS_H
#define CORERING_MACROS_H

#define CR_PASTE_(a, b) a##b
#define CR_JOIN_(a, b) CR_PASTE_(a, b)
#define CR_INLINE_ static inline __attribute__((always_inline, unused, no_instrument_function))

/* CR_EACH_(f, x, y, z) is f(x, 2) f(y, 1) f(z, 0). */
#define CR_PICK_(a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, count, ...) CR_EACH_##count##_
#define CR_EACH_(f, ...)                                                                           \
    CR_PICK_(__VA_ARGS__, 15, 14, 13, 12, 11, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1, 0)(f, __VA_ARGS__)
#define CR_EACH_1_(f, a) f(a, 0)
#define CR_EACH_2_(f, a, ...) f(a, 1) CR_EACH_1_(f, __VA_ARGS__)
#define CR_EACH_3_(f, a, ...) f(a, 2) CR_EACH_2_(f, __VA_ARGS__)
#define CR_EACH_4_(f, a, ...) f(a, 3) CR_EACH_3_(f, __VA_ARGS__)
#define CR_EACH_5_(f, a, ...) f(a, 4) CR_EACH_4_(f, __VA_ARGS__)
#define CR_EACH_6_(f, a, ...) f(a, 5) CR_EACH_5_(f, __VA_ARGS__)
#define CR_EACH_7_(f, a, ...) f(a, 6) CR_EACH_6_(f, __VA_ARGS__)
#define CR_EACH_8_(f, a, ...) f(a, 7) CR_EACH_7_(f, __VA_ARGS__)
#define CR_EACH_9_(f, a, ...) f(a, 8) CR_EACH_8_(f, __VA_ARGS__)
#define CR_EACH_10_(f, a, ...) f(a, 9) CR_EACH_9_(f, __VA_ARGS__)
#define CR_EACH_11_(f, a, ...) f(a, 10) CR_EACH_10_(f, __VA_ARGS__)
#define CR_EACH_12_(f, a, ...) f(a, 11) CR_EACH_11_(f, __VA_ARGS__)
#define CR_EACH_13_(f, a, ...) f(a, 12) CR_EACH_12_(f, __VA_ARGS__)
#define CR_EACH_14_(f, a, ...) f(a, 13) CR_EACH_13_(f, __VA_ARGS__)
#define CR_EACH_15_(f, a, ...) f(a, 14) CR_EACH_14_(f, __VA_ARGS__)

#define CR_DROP_(...) ((void)0)

#ifdef CORERING_DISABLE

/* sizeof keeps variables "used" without evaluating them. */
#define CR_MENTION_(value, position) (void)sizeof(((void)(value), 0)),
#define CR_ON_(literal, call) ((void)sizeof("" literal ""))
#define CR_VALUE_(literal, function, value) (CR_MENTION_(value, 0) CR_ON_(literal, ))
#define CR_WITH_(shape, literal, fields, ...) (CR_EACH_(CR_MENTION_, __VA_ARGS__) CR_ON_(literal, ))
#define CR_SCOPE(literal) CR_ON_(literal, )
#define CR_SCOPE_WITH(literal, fields, ...) CR_WITH_(0, literal, fields, __VA_ARGS__)
#define CR_STATE(literal, activity) CR_ON_(literal, )
#define CR_NAME(literal) ((cr_name)0)
#define CR_IN(category, ...) CR_DROP_()

CR_INLINE_ int cr_enabled(cr_name name)
{
    return 0;
}

#else

/* All that a program's binary knows of a name: 0 is off, odd is on. */
struct cr_name_ {
    unsigned char state;
};
#define CR_UNRESOLVED_ 2

/* A call site starts out pointing at its own placeholder, so "off" takes one test, not two. */
struct cr_site_ {
    cr_name name;
    struct cr_name_ placeholder;
};

CR_INLINE_ int cr_enabled(cr_name name)
{
    return name && (__atomic_load_n(&name->state, __ATOMIC_RELAXED) & 1);
}

/* Less, and the caller saves its registers around each event; more, and "off" takes a jump. */
#define CR_OFTEN_(condition) __builtin_expect(condition, 0)
#ifdef __has_builtin
#if __has_builtin(__builtin_expect_with_probability)
#undef CR_OFTEN_
#define CR_OFTEN_(condition) __builtin_expect_with_probability(condition, 1, 0.3)
#endif
#endif

#define CR_RARE_ static __attribute__((noinline, cold, unused, no_instrument_function))

CR_RARE_ cr_name cr_site_resolve_(struct cr_site_ *site, const char *text, int only_if_on)
{
    cr_name name = cr_intern(text);

    /* [site] Pairs with the loads below: whoever sees the name also sees the attached session. */
    __atomic_store_n(&site->name, name, __ATOMIC_RELEASE);
    return !only_if_on || cr_enabled(name) ? name : NULL;
}

CR_INLINE_ cr_name cr_site_name_(struct cr_site_ *site, const char *text)
{
    /* [site] Pairs with cr_site_resolve_(). */
    cr_name name = __atomic_load_n(&site->name, __ATOMIC_ACQUIRE);

    return __atomic_load_n(&name->state, __ATOMIC_RELAXED) == CR_UNRESOLVED_
               ? cr_site_resolve_(site, text, 0)
               : name;
}

CR_INLINE_ cr_name cr_site_if_on_(struct cr_site_ *site, const char *text)
{
    /* [site] Pairs with cr_site_resolve_(). */
    cr_name name = __atomic_load_n(&site->name, __ATOMIC_ACQUIRE);
    const unsigned char state = __atomic_load_n(&name->state, __ATOMIC_RELAXED);

    /* Spares the caller a test. */
    if (!name)
        __builtin_unreachable();
    if (CR_OFTEN_(state & 1))
        return name;
    return __builtin_expect(state == 0, 1) ? NULL : cr_site_resolve_(site, text, 1);
}

CR_RARE_ cr_kind cr_site_define_(cr_kind *site, enum cr_shape shape, const char *fields)
{
    cr_kind kind = cr_define(shape, fields);

    /* [site kind] Pairs with cr_site_kind_(), as [site] does. */
    __atomic_store_n(site, kind, __ATOMIC_RELEASE);
    return kind;
}

CR_INLINE_ cr_kind cr_site_kind_(cr_kind *site, enum cr_shape shape, const char *fields)
{
    /* [site kind] Pairs with cr_site_define_(). */
    cr_kind kind = __atomic_load_n(site, __ATOMIC_ACQUIRE);

    return kind ? kind : cr_site_define_(site, shape, fields);
}

/* The guard is volatile so that a setjmp() in its scope draws no warning. */
CR_INLINE_ void cr_scope_end_(const volatile cr_name *guard)
{
    cr_name name = *guard;

    if (name)
        cr_end(name);
}

/* The C types of a macro's values, two bits each, the last value lowest. */
#define CR_TYPE_INTEGER_ 1u
#define CR_TYPE_FLOAT_ 2u
#define CR_TYPE_STRING_ 3u

/* These take it on trust that the name is on. */
#ifdef __cplusplus
extern "C" {
#endif
CR_API_ void cr_counter_on_(cr_name name, int64_t value);
CR_API_ void cr_gauge_on_(cr_name name, double value);
CR_API_ void cr_emit_typed_(cr_kind kind, cr_name name, const cr_arg *args, uint32_t types);
#ifdef __cplusplus
}
#endif

CR_INLINE_ cr_arg cr_from_integer_(uint64_t value)
{
    cr_arg arg;
    arg.u = value;
    return arg;
}

CR_INLINE_ cr_arg cr_from_float_(double value)
{
    cr_arg arg;
    arg.f = value;
    return arg;
}

#ifdef __cplusplus
extern "C++" {
#include <type_traits>

template <class T> constexpr unsigned cr_type_of_()
{
    if (std::is_floating_point_v<T>)
        return CR_TYPE_FLOAT_;
    if (std::is_same_v<T, char *> || std::is_same_v<T, const char *>)
        return CR_TYPE_STRING_;
    return CR_TYPE_INTEGER_;
}

template <class T> CR_INLINE_ cr_arg cr_arg_of_(T value)
{
    if constexpr (std::is_floating_point_v<T>)
        return cr_from_float_(static_cast<double>(value));
    else if constexpr (std::is_pointer_v<T> || std::is_null_pointer_v<T>)
        return cr_from_integer_(reinterpret_cast<uintptr_t>(value));
    else
        return cr_from_integer_(static_cast<uint64_t>(value));
}

/* A function and not decltype, which takes no lambda or statement expression such as CR_NAME(). */
template <class... T> CR_INLINE_ void cr_emit_values_(cr_kind kind, cr_name name, T... values)
{
    static_assert(sizeof...(T) >= 1 && sizeof...(T) <= 16, "an event has 1 to 16 values");
    const cr_arg args[] = {cr_arg_of_(values)...};
    uint32_t types = 0;

    ((types = types << 2 | cr_type_of_<T>()), ...);
    cr_emit_typed_(kind, name, args, types);
}
}
#define CR_EMIT_VALUES_ cr_emit_values_
#else
/* clang-format off */
#define CR_IF_FLOAT_(value, then, otherwise)                                                       \
    _Generic((value), float: (then), double: (then), long double: (then), default: (otherwise))
#define CR_IF_STRING_(value, then, otherwise)                                                      \
    _Generic((value), char *: (then), const char *: (then), default: (otherwise))
/* clang-format on */
#define CR_ARG_(value, position)                                                                   \
    CR_IF_FLOAT_(value, cr_from_float_((double)CR_IF_FLOAT_(value, value, 0)),                     \
                 cr_from_integer_((uint64_t)CR_IF_FLOAT_(value, 0, value))),
#define CR_TYPE_(value, position)                                                                  \
    | CR_IF_FLOAT_(value, CR_TYPE_FLOAT_, CR_IF_STRING_(value, CR_TYPE_STRING_, CR_TYPE_INTEGER_)) \
            << 2 * (position)
#define CR_EMIT_VALUES_(kind, name, ...)                                                           \
    const cr_arg cr_args_[] = {CR_EACH_(CR_ARG_, __VA_ARGS__)};                                    \
    cr_emit_typed_(kind, name, cr_args_, 0u CR_EACH_(CR_TYPE_, __VA_ARGS__))
#endif

#define CR_SITE_(lookup, literal)                                                                  \
    __extension__({                                                                                \
        static struct cr_site_ cr_here_ = {&cr_here_.placeholder, {CR_UNRESOLVED_}};               \
        lookup(&cr_here_, "" literal "");                                                          \
    })

/* Runs the statement if the name is on, and yields the name or NULL. */
#define CR_WHEN_ON_(literal, ...)                                                                  \
    __extension__({                                                                                \
        cr_name cr_on_ = CR_SITE_(cr_site_if_on_, literal);                                        \
        if (cr_on_)                                                                                \
            __VA_ARGS__;                                                                           \
        cr_on_;                                                                                    \
    })

#define CR_EMIT_(shape, fields, ...)                                                               \
    do {                                                                                           \
        static cr_kind cr_kind_here_;                                                              \
        CR_EMIT_VALUES_(cr_site_kind_(&cr_kind_here_, shape, "" fields ""), cr_on_, __VA_ARGS__);  \
    } while (0)

#define CR_GUARD_(begun)                                                                           \
    __attribute__((cleanup(cr_scope_end_), unused)) const volatile cr_name CR_JOIN_(               \
        cr_scope_, __COUNTER__) = begun

#define CR_ON_(literal, ...) ((void)CR_WHEN_ON_(literal, __VA_ARGS__))
#define CR_VALUE_(literal, function, value) CR_ON_(literal, function(cr_on_, (value)))
#define CR_WITH_(shape, literal, fields, ...) CR_ON_(literal, CR_EMIT_(shape, fields, __VA_ARGS__))
#define CR_SCOPE(literal) CR_GUARD_(CR_WHEN_ON_(literal, cr_begin(cr_on_)))
#define CR_SCOPE_WITH(literal, fields, ...)                                                        \
    CR_GUARD_(CR_WHEN_ON_(literal, CR_EMIT_(CR_SHAPE_BEGIN, fields, __VA_ARGS__)))
#define CR_NAME(literal) CR_SITE_(cr_site_name_, literal)
/* Called even when the name is off, so that cr_restore_state() stays in step. */
#define CR_STATE(literal, activity) cr_state(cr_classify(CR_NAME(literal), (activity)))

#ifndef CR_CATEGORY_DEFAULT
#define CR_CATEGORY_DEFAULT 1
#endif
/* A setting of 0 or 1 expands to an extra argument, which moves the default out of place. */
#define CR_SETTING_0_ ~, 0
#define CR_SETTING_1_ ~, 1
#define CR_SECOND_(first, second, ...) second
#define CR_CHOOSE_(...) CR_SECOND_(__VA_ARGS__)
#define CR_PASTE_INFIX_(start, middle) start##middle##_
#define CR_INFIX_(start, middle) CR_PASTE_INFIX_(start, middle)
#define CR_KEEP_0_ CR_DROP_
#define CR_KEEP_1_(...) __VA_ARGS__
#define CR_IN(category, ...)                                                                       \
    CR_INFIX_(CR_KEEP_,                                                                            \
              CR_CHOOSE_(CR_INFIX_(CR_SETTING_, CR_CATEGORY_##category), CR_CATEGORY_DEFAULT, ~))  \
    (__VA_ARGS__)

#endif

#define CR_BEGIN(literal) CR_ON_(literal, cr_begin(cr_on_))
#define CR_END(literal) CR_ON_(literal, cr_end(cr_on_))
#define CR_MARK(literal) CR_ON_(literal, cr_mark(cr_on_))
#define CR_COUNTER(literal, value) CR_VALUE_(literal, cr_counter_on_, value)
#define CR_GAUGE(literal, value) CR_VALUE_(literal, cr_gauge_on_, value)
#define CR_BEGIN_WITH(literal, fields, ...) CR_WITH_(CR_SHAPE_BEGIN, literal, fields, __VA_ARGS__)
#define CR_END_WITH(literal, fields, ...) CR_WITH_(CR_SHAPE_END, literal, fields, __VA_ARGS__)
#define CR_MARK_WITH(literal, fields, ...) CR_WITH_(CR_SHAPE_MARK, literal, fields, __VA_ARGS__)
#define CR_INTERVAL_WITH(literal, fields, ...)                                                     \
    CR_WITH_(CR_SHAPE_INTERVAL, literal, fields, __VA_ARGS__)

#ifdef __cplusplus
extern "C++" {
namespace corering {
/* The two builds of the class may meet in one program, so they must not share symbols. */
#ifdef CORERING_DISABLE
inline namespace disabled {
#else
inline namespace enabled {
#endif

/* A span for the lifetime of the object, for names made at run time. */
class scope {
  public:
    __attribute__((always_inline, no_instrument_function)) explicit scope(cr_name name) noexcept
        : begun_(cr_enabled(name) ? name : nullptr)
    {
        if (begun_)
            cr_begin(begun_);
    }
    __attribute__((always_inline, no_instrument_function)) ~scope()
    {
        if (begun_)
            cr_end(begun_);
    }
    scope(const scope &) = delete;
    scope &operator=(const scope &) = delete;

  private:
    cr_name begun_;
};
}
}
}
#endif

#endif
