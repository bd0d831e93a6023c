"""What each piece of work is expected to cost, in nanoseconds on one core.

Plans are chosen by these figures and never by the clock, so that a seed gives the same result on every machine. To
change one is therefore to change seeded results. They are rough fits to timings, which validation/costs.py repeats.
This module imports nothing, so that any layer may import it.
"""

ENUMERATED_ENTRY = 5.0  # one entry of the joint table, for one factor
SAMPLED_STATE = 2.0  # one state in one draw, before the sampler is known

# Bucket elimination
ENTRY_COST = 2.5  # one entry of a bucket, in one pass
MATCHING_PASSES = 4.0  # passes over the buckets in one round of moment matching
MATCHING_BUCKET = 200.0  # starting on a mini-bucket, in one such pass
PROPOSAL_AXIS = 8e3  # the orders and layouts that a mini-bucket proposal takes, for each axis of each table
MATCHING_ROUND = 1e5  # the calls of one round

# The search for an elimination order
MIN_FILL_STEP = 5.0  # looking at one edge
MIN_FILL_CALL = 20e3  # setting up one greedy order
TREE_MOVE = 60.0  # trying one move of tree annealing
TREE_VARIABLE = 1e4  # the shortest useful run of tree annealing, for each variable

# One forward draw of one variable
FORWARD_VARIABLE = 0.12  # its random byte, and storing its state
FORWARD_PARENT = 0.02  # each parent, in finding the table's row
FORWARD_SHUFFLE = 0.01  # each vector shuffle that looks up thresholds
FORWARD_SCAN = 0.7  # scanning the row instead, which bounds the cost of the shuffles
FORWARD_ESCAPE = 1.0  # each halving in the search for a draw that its byte did not decide
FORWARD_GATE = 8.0  # weighing by an observed noisy gate
FORWARD_CAUSE = 0.5  # each of its causes

# One variable of one particle from the mini-bucket proposal
PARTICLE_STATE = 1.2  # exponentiating and normalising one state
PARTICLE_READ = 0.6  # reading one state from one input table
PARTICLE_AXIS = 0.15  # one axis of an input table, in finding the entries
PARTICLES_BUCKET = 1e3  # starting on a bucket, once for all particles
PARTICLE_BUCKET = 3.0  # the draw and the weight, for each mini-bucket

# One Gibbs sweep of one chain
SWEEP_ENTRY = 1.5  # one entry of a block's bucket
SWEEP_READ = 0.5  # reading one state from one input table
SWEEP_AXIS = 0.2  # one axis of an input table, in finding the entries
SWEEP_VARIABLE = 3.0  # drawing one variable

# One row of cases, among many in lanes
ROW_ENTRY = 2.5  # one entry of a bucket, in logarithms
ROW_AXIS = 2.0  # one axis of a table, in finding the entries
CIRCUIT_SPEEDUP = 8  # how many times faster the arithmetic circuit is than logarithms
CIRCUIT_TABLE = 1e5  # compiling one table or column into the circuit, once for all rows

# One row of cases, as a question of its own
QUESTION = 2e5  # the calls that reduce the model, find an order and lay out the buckets
QUESTION_VARIABLE = 3e3  # each variable, in those calls

# Learning
DIRICHLET_ENTRY = 60.0  # drawing one entry of a table from its posterior
LEARNING_SWEEP = 2e5  # the calls of one sweep of a group of chains
IMPUTED_CELL = 4.0  # coding and counting one variable of one case
IMPUTED_BLOCK = 1e5  # the calls for each block of variables after the first
COMPLETION = 80.0  # weighing and drawing one completion of a frequent row
COMPLETION_ENTRY = 2.0  # each table entry that a completion uses

# Search
SEARCH_SETUP_AXIS = 3e3  # each axis of a table, in finding an order or building the smallest mini-buckets
RESCORING_SETUPS = 4  # the least that scoring a marginal MAP candidate afresh takes, in such setups
SCORE_CALL = 2e3  # scoring one assignment
SCORE_AXIS = 3.0  # each axis of a table, in that
DIVE_CALL = 15e3  # one dive of best-first search
DIVE_READ = 3.0  # each axis and table that it reads
SWEEP_IDLE_LANES = 24  # an annealing sweep costs as much as if it had so many more chains
GUIDED_UNIT = 4.0  # guided local search updating one state's score
NEIGHBOURHOOD_CALL = 1.5e5  # cutting a neighbourhood out of the model
NEIGHBOURHOOD_AXIS = 400.0  # each axis of a table in it
NEIGHBOURHOOD_VARIABLE = 15.0  # each variable of the whole model, in cutting it or putting a solution back
NEIGHBOURHOOD_SOLUTION = NEIGHBOURHOOD_CALL / 4  # reading off one of its best assignments
SUMMATION_CALL = 5e5  # summing out the other variables of one marginal MAP candidate
SUMMATION_BUCKET = 500.0  # each bucket, in that

# One update of a factor in belief propagation
BELIEF_FACTOR = 150.0
BELIEF_ENTRY = 1.0  # one entry of its table
BELIEF_STATE = 30.0  # one state of one of its variables

# The moves and the sequential proposal, for one lane of 64
LOOK_UP_WINDOW = 0.025  # finding an entry among 32 in registers
LOOK_UP_GATHER = 0.4  # fetching it from memory instead
LOOK_UP_AXIS = 0.04  # one axis of a table, in finding the entry
SITE_DRAW = 0.55  # drawing a variable
SITE_STATE = 0.15  # each state, if there are more than two
METROPOLIS = 0.6  # a Metropolis proposal, and the choice to accept it
METROPOLIS_ITEM = 0.12  # each table, function or gate that it touches
METROPOLIS_GATE = 0.5  # the logarithms of a noisy gate
CLUSTER_EDGE = 4.0  # deciding on a bond, and joining its clusters
CLUSTER_VARIABLE = 3.0
PATH_STEP = 6e4  # the calls of one step of a path, once for all lanes
FITTED_ENTRY = 80.0  # one entry of a bucket, in one fit of the twisting
FITTED_VARIABLE = 3e3
TALLIED_STATE = 40.0  # clearing and reading the sums of one state, once for all lanes
WARMED_AXIS = 5e3  # each axis of a table, in the shortest warm-up that chains pass
WARMED_BLOCK_AXIS = 3e4  # the same, by blocks
MOVE_CALL = 2e4  # calling a kernel, once for all lanes
WEIGHED_PARTICLE = 8.0  # weighing one particle, in one step of a path
COUNTED_ROW = 0.5  # counting the state of one variable of one particle
RESAMPLED_ROW = 0.2  # copying one variable of one particle
PREPARED_AXIS = 400.0  # arranging the tables for the moves: each axis of each table
PREPARED_ENTRY = 30.0  # and each entry

# Clauses
CLAUSE_STEP = 1.0  # looking at one literal, in unit propagation or in finding components
SAT_LITERAL = 120.0  # handing one literal to the SAT solver
SAT_CALL, SAT_CONFLICT = 2e4, 3e3
SAT_PROPAGATION, SAT_OCCURRENCE = 30.0, 3.0  # setting a boolean, and each clause that it is in
ENCODED_AXIS = 10.0  # covering a table by clauses: each axis of each entry
ENCODED_TABLE = 1e3
ENCODED_STATE = 2.5e3  # saying that a variable has just one of more than two
LOOK_AHEAD_LITERAL = 4.0  # one literal of a clause, in one particle that looks ahead, before a run has shown the cost
