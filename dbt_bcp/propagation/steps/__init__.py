"""One-step constraint projection: what a rule on an axiom's output asks of its inputs.

The paper's Theorem 1 says that a source row which breaks a projected rule breaks the target's. A
filter or a join may drop that row first:

    id  status  amount      mart: select * from orders where status = 'paid'
    1   paid    10          test: amount is not null
    2   open    NULL        passes, though row 2 has no amount

So a rule takes a guard along (`where status = 'paid'`), and every step says how strong it is.
Each file here handles one family of axioms, and yields its steps best first.
"""
