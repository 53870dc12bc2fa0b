// Divides a reduction that rfactor() refuses among interleaved lanes, and merges those in rounds.
// A selection also carries the step that it took, so that ties fall as they do in order.
// The job's sizes say whether floats are strict, and then give each RVar's lanes in each round.
static bool lanes(const Job &job) {
    const Function &f = job.funcs[0];
    const Stage original = stage_of(f, job.stage);
    std::vector<Element> elements = elements_of(f, original, job.sizes.at(0));
    const size_t own = elements.size(), rank = original.rvars.size();
    if (!own || (job.sizes.size() - 1) % rank) return false;
    for (const auto &r : original.rvars)
        if (uses(original.args, r.var)) return false;

    Exprs start;
    for (const Element &each : elements) {
        const Op worst = each.rule.larger ? Op::Max : Op::Min;
        start.push_back(identity(each.key < 0 ? each.op : worst, each.term.type()));
    }
    std::map<int, std::vector<size_t>> steps;  // For each key, these elements hold its RVars.
    for (int key = 0; key < int(own); key++)
        for (size_t n = 0; n < rank && elements[key].key == key; n++) {
            const ReductionVariable &r = original.rvars[n];
            const auto is_step = [&](const Element &e) {
                return e.key == key && &e != &elements[key] && is_var(e.term, r.var);
            };
            const size_t at = std::find_if(elements.begin(), elements.end(), is_step) - elements.begin();
            if (at == elements.size()) elements.push_back({Op::None, var(r.var), key, {}, {}});
            start.resize(elements.size());
            start[at] = r.min - 1;
            steps[key].push_back(at);
        }
    const auto took = [&](const Exprs &state, int key) {
        return state[steps[key].back()] >= original.rvars.back().min;
    };

    const Names pure = pure_vars(f, original);
    RVars rvars = original.rvars;
    Exprs terms;
    for (const Element &each : elements) terms.push_back(each.term);
    for (size_t first = 1; first <= job.sizes.size(); first += rank) {
        Names args = pure;
        Stage stage;
        RVars merged;
        Exprs merged_at = vars(pure);
        Values moved;
        Expr inside = ir::const_true();
        for (size_t n = 0; n < rank; n++) {
            const ReductionVariable &r = rvars[n];
            const int count = first < job.sizes.size() ? job.sizes[first + n] : 1;
            merged.push_back({ir::unique_name('r'), 0, count});
            if (count == 1) {
                if (first == 1 || !ir::is_const_one(r.extent)) stage.rvars.push_back(r);
                continue;
            }
            args.push_back(fresh("lane", args));
            merged_at.push_back(var(merged.back().var));
            stage.rvars.push_back({ir::unique_name('r'), 0, ir::simplify((r.extent + (count - 1)) / count)});
            Expr step = var(stage.rvars.back().var) * count + var(args.back());
            if (!ir::is_const_zero(ir::simplify(r.extent % count))) {
                inside = ir::is_const_one(inside) ? step < r.extent : inside && step < r.extent;
                step = confined(step, r.extent);
            }
            moved[r.var] = r.min + step;
        }
        const Function part = define(f, first < job.sizes.size() ? "lanes" : "all", args, start);
        stage.args = vars(args);
        const Exprs running = read(part, stage.args);
        for (Expr &term : terms) term = with(moved, term);
        if (first == 1) stage.predicate = with(moved, original.predicate);
        for (size_t i = 0; i < elements.size(); i++) {
            const int key = elements[i].key;
            if (key < 0) {
                const Expr term = ir::is_const_one(inside) ? terms[i] : select(inside, terms[i], start[i]);
                stage.values.push_back(combine(elements[i].op, running[i], term));
                continue;
            }
            const Rule &rule = elements[key].rule;
            Expr takes = rule.takes(running[key], terms[key]);
            if (first == 1) {
                takes = takes && with(moved, elements[key].gate);
            } else {
                Expr later = ir::const_false();
                for (size_t at : steps[key])
                    later = terms[at] > running[at] || (terms[at] == running[at] && later);
                takes = select(later, takes, !rule.takes(terms[key], running[key]));
                takes = took(terms, key) && (takes || !took(running, key));
            }
            stage.values.push_back(select(takes && inside, terms[i], running[i]));
        }
        add_update(part, stage);
        terms = read(part, merged_at);
        rvars = merged;
    }

    Stage last{original.args, read(f, original.args)};
    const Exprs running = last.values;
    for (size_t i = 0; i < own; i++) {
        const int key = elements[i].key;
        last.values[i] = key < 0 ? combine(elements[i].op, running[i], terms[i]) :
            select(took(terms, key) && elements[key].rule.takes(running[key], terms[key]),
                   terms[i], running[i]);
    }
    finish(job, last);
    return true;
}
