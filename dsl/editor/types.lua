---@meta wavesmith
-- The Wavesmith language, for the Lua Language Server. Add this folder to workspace.library; it is never run.
-- The types come first. The build adds the globals, with their comments in the language's source.
-- Units are SI, and z points down.

---@alias wavesmith.Axis "x"|"y"|"z"
---@alias wavesmith.Point number[] metres: { x }, { x, z } or { x, y, z }
---@alias wavesmith.PerAxis number|number[] one for all axes, or one for each

-- Equations ----------------------------------------------------------------------------------------------------------

--- Arithmetic on fields and materials. Call it to read a neighbour: u { x = -1, z = 2 }.
--- Compare with lt, le and eq, since Lua's own < and == do not work on it.
---@class wavesmith.Expression
---@operator add(wavesmith.Value): wavesmith.Expression
---@operator sub(wavesmith.Value): wavesmith.Expression
---@operator mul(wavesmith.Value): wavesmith.Expression
---@operator div(wavesmith.Value): wavesmith.Expression
---@operator pow(wavesmith.Value): wavesmith.Expression
---@operator unm: wavesmith.Expression
---@overload fun(offsets: { x?: integer, y?: integer, z?: integer }): wavesmith.Expression

---@alias wavesmith.Value wavesmith.Expression|number
---@alias wavesmith.Operator fun(e: wavesmith.Value): wavesmith.Expression

---@class wavesmith.Equations

---@class (exact) wavesmith.FieldOptions
---@field unit? string
---@field default? number its initial value

---@class (exact) wavesmith.MaterialOptions
---@field unit? string
---@field default? number its value if the model leaves it out
---@field min? number a model below this is refused
---@field above? number a model at or below this is refused
---@field max? number a model above this is refused
---@field plausible? number[] { least, most }; a value outside these, other than 0, draws a warning
---@field hint? string ends that warning

-- Stock physics ------------------------------------------------------------------------------------------------------

---@class (exact) wavesmith.Mechanism relaxation times, in seconds
---@field tau_sigma number
---@field tau_p? number
---@field tau_bulk? number in place of tau_p
---@field tau_s? number

---@class (exact) wavesmith.Attenuation
---@field reference? number Hz at which vp and vs are the phase speeds
---@field band? number[] { lowest, highest } Hz over which Q is to be constant
---@field mechanisms? integer|number[]|wavesmith.Mechanism[] 1 to 5 (default 3), their frequencies, or their times

---@class (exact) wavesmith.Physics
---@field scalar wavesmith.Equations vp
---@field acoustic wavesmith.Equations vp, rho
---@field elastic wavesmith.Equations vp, vs, rho
---@field viscoacoustic fun(options: wavesmith.Attenuation): wavesmith.Equations vp, rho, qp
---@field viscoelastic fun(options: wavesmith.Attenuation): wavesmith.Equations vp, vs, rho, qp, qs
---@field vti wavesmith.Equations vp, vs, rho, epsilon, delta; in 3D gamma
---@field tti wavesmith.Equations those of vti, and tilt; in 3D azimuth
---@field sh wavesmith.Equations vs, rho
---@field maxwell wavesmith.Equations permittivity, and perhaps conductivity and permeability

-- Files and options --------------------------------------------------------------------------------------------------

--- Read-only nested lists of numbers, indexed from 1.
---@class wavesmith.Array
---@field shape integer[]
---@field [integer] any

---@class (exact) wavesmith.ArrayOptions
---@field format? "npy"|"raw"|"text"|"segy"|"su"|"seg2"|"rsf" in place of the extension
---@field type? string of a raw file, such as "float64"
---@field byte_order? "little"|"big" of a raw file
---@field shape? integer[] of a raw file
---@field transpose? boolean reverses the axes
---@field scale? number multiplies the values: 1000 for km/s

---@class (exact) wavesmith.GridFile: wavesmith.ArrayOptions
---@field file string
---@field resample? boolean interpolates onto the grid
---@field spacing? wavesmith.PerAxis of the file's own grid; implies resample
---@field origin? wavesmith.PerAxis of the file's own grid

---@alias wavesmith.Formula fun(...: number): number of the position: x, or x and z, or x, y and z
---@alias wavesmith.Lists number[]|number[][]|number[][][]
---@alias wavesmith.Values number|string|wavesmith.Formula|wavesmith.GridFile|wavesmith.Array|wavesmith.Lists

-- Wavelets -----------------------------------------------------------------------------------------------------------

---@class wavesmith.Wavelet
---@overload fun(t: number): number

---@class (exact) wavesmith.WaveletFile
---@field file string
---@field interval? number seconds between samples
---@field start? number seconds
---@field scale? number

-- Surveys ------------------------------------------------------------------------------------------------------------

---@class (exact) wavesmith.MomentRate a tensor, or slip on a fault in degrees
---@field xx? number
---@field yy? number
---@field zz? number
---@field xy? number
---@field xz? number
---@field yz? number
---@field strike? number
---@field dip? number
---@field rake? number
---@field moment? number

--- One of into, force, pressure and moment_rate, or a kind that the equations define.
---@class wavesmith.Signature
---@field wavelet wavesmith.Wavelet|wavesmith.WaveletFile|string|fun(t: number): number
---@field delay? number seconds by which the wavelet is late
---@field into? table<string, number> added to the right-hand side of these fields' equations
---@field force? number[]|number
---@field pressure? number
---@field moment_rate? wavesmith.MomentRate

---@class wavesmith.Source: wavesmith.Signature
---@field at wavesmith.Point

---@class (exact) wavesmith.Map where the grid lies in the coordinates of trace headers
---@field origin number[] the easting, northing and perhaps elevation of x = y = z = 0
---@field azimuth? number of the x axis, in degrees clockwise from north; default 90

---@class (exact) wavesmith.Columns each is a column's name or number
---@field x? string|integer
---@field y? string|integer
---@field z? string|integer
---@field shot? string|integer
---@field scale? number
---@field map? wavesmith.Map the columns are easting, northing and depth

---@class (exact) wavesmith.PointFile: wavesmith.Columns
---@field file string

---@class (exact) wavesmith.PointOptions: wavesmith.Columns
---@field dimensions? integer default 2

---@class wavesmith.DirectedReceivers

---@alias wavesmith.Receivers wavesmith.Point[]|wavesmith.PointFile|wavesmith.Array|string|wavesmith.DirectedReceivers

---@class (exact) wavesmith.Shot what it leaves out comes from the simulation
---@field sources? wavesmith.Source[]
---@field receivers? wavesmith.Receivers

-- Boundaries ---------------------------------------------------------------------------------------------------------

---@class wavesmith.SideValue

---@alias wavesmith.Side
---| wavesmith.SideValue
---| "zero" # fields are 0 outside the grid
---| "free" # no traction on the outermost nodes
---| "periodic" # on both sides of an axis
---| "mirror" # no flux

---@class (exact) wavesmith.Boundary
---@field all? wavesmith.Side
---@field left? wavesmith.Side
---@field right? wavesmith.Side
---@field front? wavesmith.Side
---@field back? wavesmith.Side
---@field top? wavesmith.Side
---@field bottom? wavesmith.Side

-- The simulation -----------------------------------------------------------------------------------------------------

---@class (exact) wavesmith.Grid node i, from 0, is at origin + i * spacing
---@field nx number
---@field ny? number
---@field nz? number
---@field spacing wavesmith.PerAxis
---@field origin? wavesmith.PerAxis

---@class (exact) wavesmith.Time
---@field duration? number seconds
---@field steps? number in place of duration
---@field dt? number default: at most sample, and near 0.9 of the stable limit
---@field sample? number seconds between samples; default dt
---@field method? "leapfrog"|"rk4" how Dt equations are stepped; Runge-Kutta takes any, and is of fourth order
---@field dispersion? "remove"|"keep" the step's error in the traces; by default it is removed unless dt is given

---@class (exact) wavesmith.Weights lists have order / 2 weights, the nearest pair of points first
---@field points_per_wavelength? number fits them for waves of at least that many points
---@field staggered? number[]
---@field centred? number[]
---@field second? number[] the middle weight follows

---@class wavesmith.Operator

--- A time in seconds, a straight line, or a list of { offset, time }.
---@alias wavesmith.MuteLine number|{ time?: number, speed: number }|number[][]

---@class (exact) wavesmith.Mute what to take out
---@field nearer? number metres from the source
---@field farther? number metres from the source
---@field before? wavesmith.MuteLine
---@field after? wavesmith.MuteLine
---@field taper? number seconds; default half the wavelet's period

---@alias wavesmith.MisfitName "l2"|"correlation"|"envelope"|"traveltime"|"transport"

---@class (exact) wavesmith.Method how traces are compared
---@field misfit? wavesmith.MisfitName|wavesmith.Misfit
---@field process? wavesmith.Operator[] applied in order, to modelled and observed traces alike
---@field estimate_wavelets? boolean|{ lags: number[] } fits a filter for each shot's unknown wavelet

---@class (exact) wavesmith.Stage: wavesmith.Method
---@field total_variation? number the weight of a penalty on ripples in the model
---@field low_pass? number in Hz, of both kinds of traces
---@field iterations? integer
---@field smoothing? number|number[] of updates: a Gaussian's standard deviation, in metres
---@field spacing? number|number[] of the grid that updates are interpolated from

---@class (exact) wavesmith.Inversion: wavesmith.Stage
---@field bounds? table<string, number[]> { lowest, highest } for each material to fit
---@field mask? wavesmith.Values scales the gradient; cells where it is 0 never change
---@field stages? (number|wavesmith.Stage)[] a number is a low_pass
---@field batch? integer shots an iteration
---@field illumination? boolean makes up for the uneven reach of the waves

--- Gives one gather's misfit, and its derivative by the modelled traces.
---@alias wavesmith.Misfit fun(modelled: wavesmith.Array, observed: wavesmith.Array, about: table): number, number[][]

--- Gives one shot's loss, and its derivatives by the results that it reads.
---@alias wavesmith.Loss fun(results: table<string, wavesmith.Array>, about: table): number, table<string, table>

---@class (exact) wavesmith.Snapshots
---@field fields string[] names of fields and observables
---@field every number seconds
---@field window? { x?: number[], y?: number[], z?: number[] } { from, to } in metres
---@field slice? { x?: number, y?: number, z?: number } the nearest plane of nodes
---@field stride? wavesmith.PerAxis
---@field vtk? boolean also write files for ParaView
---@field animation? boolean also write a GIF

---@class (exact) wavesmith.Changes
---@field equations? wavesmith.Equations
---@field grid? wavesmith.Grid
---@field time? wavesmith.Time
---@field order? number|false even, from 2 to 16; default 4
---@field weights? "taylor"|"optimised"|wavesmith.Weights|table<string, number>|false also by quantity, for a misfit
---@field precision? "float32"|"float64"|false
---@field storage? "float16"|"float32"|"float64"|false of the fields; default as precision
---@field model? table<string, wavesmith.Values>|false by material
---@field initial? table<string, wavesmith.Values>|false by field; default 0
---@field interfaces? "accurate"|"plain"|false plain is the textbook scheme, with the model taken on the nodes
---@field topography? wavesmith.Values|false the z of the ground, by x and y; it needs top = "free"
---@field seafloor? wavesmith.Values|false the z of a contact between a fluid above and a solid below
---@field boundary? wavesmith.Boundary|false
---@field sources? wavesmith.Source[]|false they fire together
---@field receivers? wavesmith.Receivers|false
---@field shots? wavesmith.Shot[]|false
---@field aperture? number|{ x?: number, y?: number, z?: number }|false metres of model kept around each shot
---@field record? string[]|false fields and observables to record at the receivers
---@field snapshots? wavesmith.Snapshots|false
---@field final? string[]|false fields to save after the last step
---@field misfit? wavesmith.MisfitName|wavesmith.Misfit|false
---@field process? wavesmith.Operator[]|false applied to modelled and observed traces before they are compared
---@field map? wavesmith.Map|false
---@field loss? wavesmith.Loss|false what gradient differentiates where there are no observed data
---@field inversion? wavesmith.Inversion|false

---@class (exact) wavesmith.Keys: wavesmith.Changes
---@field equations wavesmith.Equations
---@field grid wavesmith.Grid
---@field time wavesmith.Time

---@class (exact) wavesmith.Settings
---@field backend? "auto"|"cpu"|"tcc"|"cuda"|"reference"
---@field threads? integer
---@field device? integer which GPU, from 0
---@field schedule? string
---@field shot? integer the only one to run, from 0
---@field dt? number the step, for a simulation that gives none
---@field split? "none"|"shots"|"domain" under mpiexec
---@field out? string|false the folder; false writes nothing
---@field keep? boolean whether results stay in memory
---@field format? "npy"|"segy"|"su" of traces
---@field pictures? boolean
---@field picture_format? "png"|"svg"|"pdf"
---@field picture_size? string such as "85mm", "7x4.5in" or "1200x800px"
---@field resume? boolean
---@field overwrite? boolean
---@field save_state? boolean
---@field continue? string|false the folder of a saved state

---@class (exact) wavesmith.DerivativeCall: wavesmith.Settings, wavesmith.Method
---@field observed? string|wavesmith.Results a file, a folder, or the results of a run
---@field scattered? boolean the data to migrate have had the model's own waves taken out
---@field weights? table<string, number> of each recorded quantity's share of the misfit
---@field loss? wavesmith.Loss
---@field change? table<string, wavesmith.Values> by material, initial_FIELD or wavelets
---@field by? string|string[] materials, initial_FIELD or wavelets
---@field memory? string|number a cap, such as "200MB"
---@field every? integer only every n-th step adds to a gradient; 1 is exact, and the default follows the wavelets
---@field compressed? boolean checkpoints are stored as bfloat16

---@class wavesmith.InversionCall: wavesmith.DerivativeCall, wavesmith.Inversion

---@class (exact) wavesmith.Report
---@field backend string
---@field schedule string
---@field dt number
---@field stable_dt number
---@field steps integer
---@field sample number
---@field samples integer
---@field cells number
---@field compile_seconds number
---@field stepping_seconds number

--- Arrays named and shaped like the files, such as vz, snapshots_vz and final_vz.
---@class wavesmith.Results
---@field report wavesmith.Report
---@field [string] wavesmith.Array

---@alias wavesmith.Derivative fun(self: wavesmith.Simulation, keys?: wavesmith.DerivativeCall): wavesmith.Results
---@alias wavesmith.Fit fun(self: wavesmith.Simulation, keys?: wavesmith.InversionCall): wavesmith.Results

--- Its keys can be read back, but not changed.
---@class wavesmith.Simulation: wavesmith.Keys
---@field with fun(self, changes: wavesmith.Changes): wavesmith.Simulation a copy with keys replaced; false removes one
---@field run fun(self, settings?: wavesmith.Settings): wavesmith.Results now, with the command's settings but for these
---@field gradient wavesmith.Derivative gives misfit, and gradient_NAME for each of `by`
---@field born wavesmith.Derivative the derivative of what a run gives, along `change`
---@field hessian wavesmith.Derivative the Gauss-Newton Hessian times `change`, as hessian_NAME
---@field migrate wavesmith.Fit reverse-time migration, least-squares with `iterations`; gives image_MATERIAL
---@field invert wavesmith.Fit full-waveform inversion; gives model_MATERIAL, initial_misfit, misfit and misfits
