# Sidekiq's job (see body.py) and, when run as `ruby sidekiq_app.rb MANNER COUNT`, its producer (see produce.py).
require "sidekiq"

Redis.silence_deprecations = true # else this pair of versions warns on every push
Sidekiq.redis = {url: ENV.fetch("BENCH_URL"), driver: :hiredis}
Sidekiq.logger.level = ENV.fetch("BENCH_LOG_LEVEL") == "info" ? Logger::INFO : Logger::WARN

def clock(kind = Process::CLOCK_MONOTONIC) = Process.clock_gettime(kind)

class Work
  include Sidekiq::Worker
  TALLY = File.open(ENV.fetch("BENCH_TALLY"), "ab")

  def noop(_) = TALLY.syswrite(".")

  def burn(argument)
    deadline = clock(Process::CLOCK_THREAD_CPUTIME_ID) + 0.001
    nil while clock(Process::CLOCK_THREAD_CPUTIME_ID) < deadline
    noop(argument)
  end

  def nap(argument)
    sleep 0.1
    noop(argument)
  end

  def stamp(since) = TALLY.syswrite([clock - since].pack("d"))

  alias_method :perform, ENV.fetch("BENCH_BODY")
end

if $PROGRAM_NAME == __FILE__
  count = Integer(ARGV[1])
  began = clock
  case ARGV[0]
  when "singly" then count.times { |n| Work.perform_async(n) }
  when "bulk" then Work.perform_bulk(Array.new(count) { |n| [n] })
  when "trickle"
    count.times do |n|
      sleep 0.005 + n * 7 % 10 / 1000.0
      Work.perform_async(clock)
    end
  end
  puts clock - began
end
