"""The numbers that define the default estimator; `docs/default-estimator.md` has the equations that they go into.

A pair is a ramp: the rule has no effect at the first number, and all of its effect at the second. A scale is 1.4826
times the median absolute deviation.
"""

# Detachment of one value from a sample
NEAREST = 2.0  # In scales from the median: no closer value is detached.
TAIL_SHAPES = (0.01, 0.25, 0.5, 0.8, 1.2, 1.8, 3.0)  # Tukey's g: from a Gaussian tail, through log-normal, to heavier.
TAIL_PRIOR = 0.75  # Each shape's log prior is this much below that of the one before.
GAP = (4.5, 6.0)  # Minus the log of the chance of so wide a gap.
GAP_POWER = 0.4  # K values beyond a gap multiply that by K to this power.
LONG_TAIL = 0.4  # A log-normal tail needs this share more evidence: its extremes carry much of the mean.
SECOND_MODE = (2.5, 3.2)  # The z statistic of a density that rises again on the log scale,
RISE = 1.2  # by more than this factor,
WINDOWS = ((0.25, 0.25), (0.5, 0.5), (0.5, 1.0), (0.75, 1.5))  # from one window to the next, in log units.
MODE_STEPS = 3.0  # Sizes are raised by this many steps of a tied response, whose values are no modes.
MODE_EDGE = (0.6, 0.8)  # A mode begins where its z reaches this share of its peak.
CROWD = (2.3, 3.4)  # The log of how many times more values lie beyond a point than the tail's shape allows,
CROWD_EVIDENCE = 10.0  # less this over their number.
SHAPE_QUANTILES = (0.45, 0.85)  # That shape is read from these quantiles of the side,
SHAPE_MARGIN = (0.2, 2.0)  # and raised by the first, plus the second over the root of the side's size.
HEAVY_SHAPE = (0.9, 0.5)  # What exceeds the first is multiplied by the second: errors inflate a heavy shape most.

# Errors scattered widely around a symmetric core
SCATTERED = (6.0, 9.0)  # In scales: values so far out,
SCATTER_SHARE = (0.012, 0.025)  # in this share on each side, are no tail,
OUTER_SHARE = (0.65, 0.8)  # if this share of them is in the half of the rows with the furthest covariates.
ODDS = (1.0, -0.5)  # The log odds of an honest value against the near end of such errors.
SKEWED = (0.06, 0.02)  # The core's mean less its median, in scales, beyond what chance explains.
SKEW_CLIP = 2.5  # That mean is of values clipped at this many scales,
SKEW_CHANCE = 1.5  # and chance explains this over the root of their number.
SCATTER_PRIOR = 50.0  # The share is taken of this many more rows, so that two errors in a small sample are not enough.

# Ties
TIE = 1e-4  # Values within this share of a scale are equal.
FEWEST_LEVELS = 5  # No value stands apart in a column with fewer.
PILE = 0.1  # A value that this share of rows has is honest,
PILE_REACH = 3.5  # if it is this near to the others, in their scales,
BIG_PILE = 0.25  # or if it is zero or a bound of the family, and this common, or is most of the rows.
SPIKE = 1.5  # A pile this many times commoner than every other value says nothing about the others' spread.
RESOLUTION = 0.8  # No scale is less than this share of the step between tied values.

# The model of the errors
GROSS = (3.0, 4.0)  # In scales: the errors that the start leaves out, and the nearest that count as scattered.
TREND_EVIDENCE = 10.0  # The chi-squared at which their size, or their centre, starts to follow the fitted value.
GROUP_SCALES = (2.0, 4.0, 8.0, 16.0, 32.0)  # How many times wider a level's errors may be.
GROUP_EVIDENCE = 7.0  # The log odds against each of those.
OUTLIER_COST = 5.5  # Minus the log density of a gross error, in error scales.

# Rows that are unusual in their covariates
DOUBT = (1.1, 1.3)  # The factor by which having to predict a far row widens its error.
EXCUSED = (2.0, 3.0)  # In those wider scales, a far row is kept below this size,
SUSPECT_ERROR = (3.5, 4.5)  # and rejected above this one; so is a row with a value that stands apart in its column.
SUSPECT_CAUTION = 0.5  # Multiplies the evidence that such a value needs.
BODY_CAUTION = 1.5  # The same for the rows that are judged as a body, whatever their errors.
BLIND = (4.0, 10.0)  # A body is rejected whole if ignoring its covariates saves this deviance,
MISFIT = (2.0, 4.0)  # and its mean squared error is this many times the others'.
FAR_CENTRE, FEWEST_FAR = 3.0, 3  # If its centre is so many scales out in most columns, and in more than this many,
CONFLICT = (1.0, 2.5)  # it is enough that fitting it costs the other rows so many errors more than chance,
CONFLICT_MISFIT = (1.4, 2.0)  # at this smaller multiple of their mean squared error.
MINORITY = (0.03, 0.06)  # A body with a smaller share of the rows has no more say than all the others together:
FAIR_SAY = (0.01, 1.0)  # its weight follows their information over its own.

# Many rejected rows
CLASS = (0.22, 0.26)  # This share is a class, not an error,
TOGETHER = (-0.1, 0.0)  # if one fit of all rows has this much more log likelihood a row than the two kinds apart.
MOST_REJECTED = (0.4, 0.5)  # At this share no bulk is left to judge by.

# Symmetric heavy tails
T_DF = 3.0
GAIN = (1.25, 1.6)  # The precision that Student's weights would gain.
SHIFT = (3.0, 2.0)  # How far those weights move the mean, in standard errors.
UNEVEN = (16.0, 10.0)  # The chi-squared for their depending on the covariates.

# The start
CENTRAL = 0.99  # The quantile of the covariates' distances within which rows are fitted.
ROWS_A_COLUMN = 5  # With fewer rows for each column, errors are judged on selected columns only.
FEW_COLUMNS = 7  # The size of the first model, in which outliers cannot hide.
PLAUSIBLE = 4.0  # In scales: the responses that the first subsets hold.
TIGHT = 0.3  # Rows with less than this share of the median room around them share their vote.
TRIMMED = (2.25, 3.25)  # In scales: the errors that the trimmed fit's last steps leave out.
TRIMMED_CAP = 2.5  # In median errors: the most that a row costs a candidate fit.

# The fixed point
DECISION = (0.3, 0.9)  # From attachment to weight. A trace of a vast error would still tilt the fit.
FREE_ROUNDS = 3  # After these, a weight that turns back moves half as far.
MOST_ROUNDS = 40
SETTLED = 1e-4  # No weight moves by more.

# With this many rows at one value of a curve's variable, a median error of so many scales is the curve's own miss.
CROWDED_VALUE, SHARED_MISS = 20, (1.0, 2.0)
