// These decide the comparisons that come out one way in every thread of most blocks, as those of
// a boundary condition or a tail do. `margins` then says what a block must test to rely on them.
::Halide::Internal::Scope<Interval> ranges;  // These hold within one block.
std::map<Form, int64_t> margins;             // Each form must be at least this.
std::map<Form, bool> decided;
uint32_t inside = ~0u;  // These samples pass every test so far.
bool may_assume = false;

// Says whether the form may be taken for zero or more.
bool assume_nonnegative(const Form &form) {
    if (const auto found = decided.find(form); found != decided.end()) return found->second;
    bool &answer = decided[form];
    if (const Pace pace = measure(form).first; pace == Host || pace == Loaded) return false;
    const auto bounds = bounds_of_expr_in_scope(written(form), ranges);
    if (!bounds.has_lower_bound()) return false;
    std::optional<Form> least;
    {
        ::Halide::Internal::ScopedValue<bool> undecided(may_assume, false);
        least = form_of(simplify(bounds.min));
    }
    if (!least || measure(*least).first > Block) return false;
    const uint32_t passing = holding(written_out(*least) >= 0);
    if (::Halide::Internal::popcount64(passing) < 18 || ::Halide::Internal::popcount64(passing & inside) < 10) return false;
    const int64_t margin = -take_offset(*least);
    if (!least->empty()) margins[*least] = margins.count(*least) ? std::max(margins[*least], margin) : margin;
    inside &= passing;
    return answer = true;
}

// Returns whether a + gap <= b, if that is known or can be assumed. With `may_tie`, either answer
// will do where they are equal.
std::optional<bool> is_below(const Form &a, const Form &b, int gap, bool may_tie = false) {
    const Form room = plus(plus(b, a, -1), constant(-gap));
    Form rest = room;
    if (const int64_t offset = take_offset(rest); rest.empty()) return offset >= 0;
    if (!may_assume) return {};
    if (assume_nonnegative(room)) return true;
    if (assume_nonnegative(plus(constant(may_tie ? 0 : -1), room, -1))) return false;
    return {};
}
